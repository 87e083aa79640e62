"""A rule's documentation, for `explain` and for the manual."""

from k8slint.core.findings import Rule


def rule_page(rule: Rule) -> str:
    return f"# {rule.name}\n\nUsual level: {rule.severity.word}.\n\n{rule.documentation}\n"
