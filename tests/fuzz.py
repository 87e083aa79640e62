"""Fuzzes the document splitter and the builders with atheris: `make fuzz`.

What it finds belongs in FOUND, which the ordinary tests run.
"""

import sys
from pathlib import Path

FOUND = [b"a: |\n \n    b: <<,|-\n\tc\n"]


def check(content):
    """Any bytes give objects or problems, and positions for all that was read."""
    from k8slint.core.objects import File
    from k8slint.inputs.syntax.comments import comments_in
    from k8slint.inputs.syntax.documents import decode
    from k8slint.inputs.syntax.locations import locate
    from k8slint.inputs.syntax.manifests import read_text
    from styles import paths_in

    file = File("fuzz.yaml", decode(content))
    manifest = read_text(file, {("", "Pod")}, named=True)
    last_line = file.text.count("\n") + 1
    assert all(1 <= error.line <= last_line for error in manifest.errors)
    for obj in (*manifest.objects, *(obj for item in manifest.unread for obj in item.read())):
        for path in list(paths_in(obj.data))[:50]:
            assert 1 <= locate(obj.at(*path)).line <= last_line
    assert all(comment.location.line <= last_line for comment in comments_in(file))


def main():
    import tempfile

    import atheris

    with atheris.instrument_imports(include=["k8slint"]):
        import k8slint.inputs.syntax.comments
        import k8slint.inputs.syntax.manifests
        import k8slint.inputs.syntax.pure_parser  # noqa: F401
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate((Path(__file__).parent / "cases/inputs").rglob("*.*")):
            Path(corpus, str(index)).write_bytes(seed.read_bytes()[:600])
        atheris.Setup([*sys.argv, "-max_len=600", "-timeout=10", corpus], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
