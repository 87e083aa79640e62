"""Starts the real command in a forked process, for which k8slint is imported already.

Importing takes most of a small run's time, and the tests make thousands of runs.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

SECONDS = 120


def launch(arguments, cwd):
    """Run the command as `subprocess.run` would, with no input."""
    server = _server()
    with tempfile.TemporaryDirectory() as folder:
        paths = [os.devnull, f"{folder}/out", f"{folder}/err"]
        request = [arguments, os.path.abspath(cwd or "."), dict(os.environ), paths]
        print(json.dumps(request), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        return subprocess.CompletedProcess(
            arguments, status, *(Path(path).read_bytes() for path in paths[1:])
        )


@cache
def _server():
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, __file__], stdin=pipe, stdout=pipe, text=True)


def _serve():
    import jsonschema  # noqa: F401
    import ruamel.yaml  # noqa: F401

    import k8slint.cli.check
    import k8slint.cli.drain
    import k8slint.cli.main
    import k8slint_rules

    # The command imports many of these modules only when it needs them.
    for layer in ("cli", "controllers", "engine", "inputs", "model", "reports"):
        package = import_module(f"k8slint.{layer}")
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    k8slint_rules.k8slint_rules()

    gc.freeze()

    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv[1:], cwd, environment, paths = json.loads(line)
        for number, path in enumerate(paths):
            os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(environment)
        signal.alarm(SECONDS)
        k8slint.cli.main.run()


if __name__ == "__main__":
    _serve()
