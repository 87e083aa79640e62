"""The file and folder names that have a meaning in a Helm chart."""

import re
from codecs import BOM_UTF8

CHART_FILE = "Chart.yaml"
ARCHIVE_ENDINGS = (".tgz", ".tar.gz")
# Helm renders every file in these folders.
RENDERED_FOLDERS = frozenset({"templates", "crds"})
# By convention, these folders also belong to the chart.
RESERVED_FOLDERS = frozenset({"charts", "ci", "files", "tests"})
HELMFILES = ("helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.yml", "helmfile.yml.gotmpl")
DEFAULT_NAMESPACE = "default"
DEFAULT_RELEASE = "release-name"
# The values files in a chart that Helm reads only if they are passed with `--values`.
EXTRA_VALUES_FILE = re.compile(
    r"(?:values[-._][^/]+|(?:values|ci|envs?|environments)/[^/]+)\.ya?ml"
)

_SOPS_KEY = re.compile(rb"""(?m)(?:^|\r)(?:sops|\t?"sops"):""")
_YAML_KEY = re.compile(rb"\n(?!items:)[\w.-]+:\s")
_CHART_FILES = (
    CHART_FILE,
    "Chart.lock",
    "requirements.yaml",
    "requirements.lock",
    "values.yaml",
    "values.schema.json",
)


def is_own_file(name: str, content: bytes) -> bool:
    """Return whether a file in a chart's folder is part of the chart, and not a plain manifest."""
    if "/" in name:
        return name.partition("/")[0] in RENDERED_FOLDERS
    return name in _CHART_FILES or (name.startswith("values") and not holds_object(content))


def holds_object(content: bytes) -> bool:
    """Return whether a file looks like a manifest.

    A values file may have `apiVersion` and `kind` too, but rarely `metadata` as well.
    """
    keys = b"apiVersion", b"kind", b"metadata"
    lines = b"\n" + content.removeprefix(BOM_UTF8)
    if all(b"\n%b:" % key in lines or b'\n"%b":' % key in lines for key in keys):
        return True
    # In a YAML file, an object in JSON syntax may be only one of the values.
    return all(b'"%b":' % key in lines for key in keys) and not _YAML_KEY.search(lines)


def is_encrypted(content: bytes) -> bool:
    """Return whether a file is encrypted with SOPS, git-crypt or Ansible Vault."""
    is_sops = b"sops" in content and _SOPS_KEY.search(content) is not None
    return is_sops or is_fully_encrypted(content)


def is_fully_encrypted(content: bytes) -> bool:
    """Return whether even the keys of a file are encrypted. SOPS leaves them readable."""
    return content.startswith((b"\0GITCRYPT", b"$ANSIBLE_VAULT"))
