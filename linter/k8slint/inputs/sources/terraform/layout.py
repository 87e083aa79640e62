"""Terraform's files and folders. Using this module does not load the HCL parser."""

from typing import NamedTuple

CODE_ENDINGS = (".tf", ".tofu", ".tf.json", ".tofu.json")


class RootModule(NamedTuple):
    """The folder in which Terraform runs. It is the `generator` of everything that it deploys."""

    folder: str
