"""A rule's documentation, for `explain` and for the manual."""

from k8slint.core.findings import Rule


def rule_page(rule: Rule) -> str:
    level = f"Usual level: {rule.severity.word}."
    if rule.is_opt_in:
        level += " It is opt-in: name it with `--select`, or give it a level under `rules`."
    return f"# {rule.name}\n\n{level}\n\n{rule.documentation}\n"
