"""Downloads charts, when `--fetch` allows it."""

import os
import re

from k8slint.core.results import InputError
from k8slint.inputs.sources.output import scratch_copy
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.programs import ProgramFailed, run_program

EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?")


def without_login(url: str) -> str:
    return re.sub(r"://[^/@\s]*@", "://", url)


def fetch_chart(repository: str, name: str, version: str, run: Run) -> bytes:
    def pull() -> bytes:
        with scratch_copy({}) as folder:
            command = ["helm", "pull", f"--destination={folder}"]
            command += [f"--version={version}"] if version else []
            if repository.startswith(("http://", "https://")):
                command += [f"--repo={repository}", f"--repository-cache={folder}/index"]
                reference = name
            elif match := re.fullmatch(r"(?:@|alias:)([\w.-]+)|oci://.+", repository):
                reference = "/".join(filter(None, (match[1] or repository.rstrip("/"), name)))
            else:
                raise InputError(f"'{without_login(repository)}' is not a chart repository")
            try:
                run_program([*command, "--", reference], run.settings.render_timeout)
            except ProgramFailed as error:
                message = f"cannot fetch {name}: {without_login(str(error))}"
                raise InputError(message, cause=error.cause) from None
            for entry in os.listdir(folder):
                if entry.endswith(".tgz"):
                    return run.workspace.read(os.path.join(folder, entry))
        raise InputError(f"cannot fetch {name}: `helm pull` gave no archive")

    if not EXACT_VERSION.fullmatch(version):
        return pull()  # A range may mean another chart tomorrow.
    if (content := run.cache.read(key := key_of("chart", repository, name, version))) is None:
        run.cache.write(key, content := pull())
    return content
