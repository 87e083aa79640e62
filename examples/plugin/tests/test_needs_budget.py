from pathlib import Path

from k8slint.testing import check_fixture


def test_needs_budget():
    check_fixture(Path(__file__).with_name("needs-budget.yaml"), "needs-budget")
