"""`--list-targets`: what would be checked together, and what would not be checked."""

from collections.abc import Sequence

from k8slint.core.results import Gap, Problem
from k8slint.core.targets import Target
from k8slint.core.wording import plural
from k8slint.reports.coverage import describe_gap
from k8slint.reports.json import dumps, errors_and_gaps
from k8slint.reports.terminal import printable


def render_text(targets: Sequence[Target], gaps: Sequence[Gap]) -> str:
    lines = []
    for target in targets:
        objects = plural(len(target.objects) + len(target.unread), "object")
        details = [target.made_of, f"{objects} from {plural(len(target.files), 'file')}"]
        if target.namespace:
            details.append(f"namespace {target.namespace}")
        if target.partial:
            details.append("partial")
        lines.append(f"{target.name}: {', '.join(details)}")
    lines += ["", "Not checked:"] if gaps else []
    lines += [f"  - {item.path}: {describe_gap(item)}" for item in gaps]
    return "".join(f"{printable(line)}\n" for line in lines)


def render_json(targets: Sequence[Target], gaps: Sequence[Gap], errors: Sequence[Problem]) -> str:
    rows = [
        {
            "name": target.name,
            "made_of": target.made_of,
            "namespace": target.namespace,
            "partial": target.partial,
            "objects": len(target.objects) + len(target.unread),
            "files": sorted(target.files),
        }
        for target in targets
    ]
    return dumps({"version": 1, "targets": rows, **errors_and_gaps(errors, gaps)})
