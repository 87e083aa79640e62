"""`k8slint init`."""

import os
import sys
from collections.abc import Sequence

from k8slint.cli.options import Parser
from k8slint.cli.output import print_notices
from k8slint.core.results import UsageError
from k8slint.core.settings import CONFIG_NAMES, CollectSettings, Settings
from k8slint.engine.config.setup import configured
from k8slint.engine.config.starter import lines_to_add, starting_configuration
from k8slint.inputs.system.workspace import Workspace
from k8slint.inputs.system.writing import save_text


def make_parser() -> Parser:
    parser = Parser(
        "k8slint init", f"Create a {CONFIG_NAMES[0]} that fits the files in this folder."
    )
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="the files and folders to look at (default: the working directory)",
    )
    parser.add_argument(
        "--force", action="store_true", help="replace an existing configuration file"
    )
    return parser


def main(arguments: Sequence[str]) -> int:
    options = make_parser().parse(arguments)
    path = next(filter(os.path.lexists, CONFIG_NAMES), CONFIG_NAMES[0])
    for named in options.paths:
        if not os.path.exists(named):
            raise UsageError("no such file or folder", named)
    workspace = Workspace()
    collect = CollectSettings(paths=tuple(options.paths), progress=True)
    if os.path.lexists(path) and not options.force:
        return _print_additions(path, workspace, configured(workspace, Settings(collect), path))
    collect = collect._replace(paths=collect.paths or (".",))
    settings = configured(workspace, Settings(collect), config=False)
    content, found = starting_configuration(workspace, settings)
    save_text(path, content)
    print_notices([f"Wrote {path}: {found}.", "Review the file, and then run `k8slint`."])
    return 0


def _print_additions(path: str, workspace: Workspace, settings: Settings) -> int:
    lines = lines_to_add(workspace, settings)
    advice = "Nothing needs to be added to it."
    if lines:
        place = "to it" if lines.startswith("unchecked:") else "under its `unchecked` key"
        advice = f"To accept the targets that cannot be checked, add these lines {place}:"
    print_notices(
        [f"{path} already exists and was not changed. Use --force to replace it.", advice]
    )
    sys.stdout.write(lines)
    return 0
