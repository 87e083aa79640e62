"""Flux's `postBuild` substitutions."""

import re
from collections.abc import Mapping

# A default may be another variable, to any depth that people write.
_DEFAULT = r"[^{}]*"
for _ in range(4):
    _DEFAULT = rf"(?:[^{{}}]|\{{{_DEFAULT}\}})*"
_VARIABLE = re.compile(rf"\$(\$)(?=\{{)|\$\{{([_A-Za-z]\w*)(?:(:?[=-])({_DEFAULT}))?\}}")
_DISABLED = re.compile(r"kustomize\.toolkit\.fluxcd\.io/substitute\W+disabled")


def substituted(text: str, variables: Mapping[str, str], are_all_known: bool) -> str:
    """A variable whose value may be set somewhere unseen stays as it is, and so stays unknown."""

    def value_of(match: re.Match[str]) -> str:
        escaped, name, operator, default = match.groups()
        if escaped:
            return "$"
        value = variables.get(name)
        if operator and not value and (value is not None or are_all_known):
            return _VARIABLE.sub(value_of, default)
        return match[0] if value is None else value.replace("\n", "")

    documents = re.split(r"(?m)^(?=---\n)", text)
    return "".join(d if _DISABLED.search(d) else _VARIABLE.sub(value_of, d) for d in documents)
