"""`--fix` and `--diff`."""

import argparse
import sys
from collections.abc import Callable

from k8slint.cli.diffs import diff_lines
from k8slint.cli.output import print_notices, wants_colour, write_report
from k8slint.core.results import Result
from k8slint.engine.check.review import Review
from k8slint.engine.command import Command
from k8slint.engine.fixes.fixing import Fixer
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.privacy import Privacy
from k8slint.reports.fixes import fix_lines
from k8slint.reports.terminal import Painter

_STYLES = {"+": "good", "-": "error", "@": "frame"}


def fix_and_check(
    command: Command, review: Callable[[Command], Review], options: argparse.Namespace
) -> Result:
    fixer = Fixer(command, review, unsafe=options.unsafe_fixes)
    result = command.result_of(lambda _: fixer.run(write=not options.diff))
    if options.diff:
        repository = command.settings.collect.repository
        privacy = Privacy(command.workspace, repository, command.shared.once)
        lines = [
            line
            for path, new in sorted(fixer.after.items())
            for line in diff_lines(
                path, decode(fixer.before[path]), decode(new), privacy.is_private(path, ".")
            )
        ]
        if sys.stdout.isatty() and not options.output:
            paint = Painter(wants_colour(sys.stdout))
            lines = [paint(_STYLES.get(line[0], "dim"), line.rstrip()) + "\n" for line in lines]
        write_report("".join(lines), options.output)
        nothing = "Nothing to fix."
        if result.summary.fixable_unsafely and not options.unsafe_fixes:
            nothing = "There are no safe fixes. To see the unsafe ones, add --unsafe-fixes."
        print_notices(list(fix_lines(result.fixes, "Would fix")) or [nothing])
    elif options.format != "text":
        print_notices(fix_lines(result.fixes))
    return result
