"""Bounds on input, far above real use. Past one, reading stops with a clear error."""

MAX_FILE_BYTES = 1024**3
MAX_CHART_BYTES = 256 * 1024**2
MAX_CHART_FILES = 50_000
MAX_RENDER_BYTES = 4 * 1024**3
MAX_DEPTH = 200
MAX_ALIASED_VALUES = 1_000_000

TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES // 1024**2:,} MiB"
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class Unreadable(Exception):
    """Text that is not a document. `offset` counts from the start of that text."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset


class PastLimit(Unreadable):
    """It may be sound, but no program should be set to expand it."""


# For the switches of one chart: to find its faults, and then to find the fewest values for each.
MAX_SEARCHING_RENDERS = 40
MAX_PROVING_RENDERS = 80
