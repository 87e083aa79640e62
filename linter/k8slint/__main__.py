import os
import sys

# `python -m` puts the working directory first, where the linted tree could stand in for a module.
if sys.path and sys.path[0] in ("", os.getcwd()):
    del sys.path[0]

from k8slint.cli.main import run

run()
