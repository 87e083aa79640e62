"""Tells from the name of a file whether it may deploy something."""

from k8slint.inputs.syntax.template_files import has_template_ending

_PROGRAM_SOURCE = """
    c cc cjs clj cpp cs css cxx dart ex exs go graphql groovy h hpp hs ipynb java js jsx kt kts less
    lua m map mjs php pl pm proto py pyi r rb rego rs sass scala scss sql svelte swift ts tsx vue
"""
_PROSE = "adoc asciidoc csv diff htm html markdown md mdx org patch po pot rst tex tsv xml"
_BINARY = """
    a avif bin bmp bz2 class db dll dylib eot exe gif gz ico jar jpeg jpg mo mov mp3 mp4 o otf
    parquet pdf png pyc so svg tar tgz tif tiff ttf wasm wav webm webp whl woff woff2 xz zip zst
"""
# These are written by tools, and describe what was deployed or installed earlier.
_RECORDS = "backup golden lock log out snap sum tfstate"
_NEVER_DEPLOYED = frozenset(f"{_PROGRAM_SOURCE} {_PROSE} {_BINARY} {_RECORDS}".split())


def may_deploy(name: str) -> bool:
    """Return whether a file may hold a manifest. A template of prose or source code does not."""
    stem, dot, ending = name.lower().rpartition(".")
    if has_template_ending(name) and "." in stem:
        return may_deploy(stem)
    return not dot or ending not in _NEVER_DEPLOYED
