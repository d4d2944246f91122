"""Standard output."""

import contextlib
import os
import sys

from ..report import text


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def style() -> text.Style:
    return text.COLOUR if has_colour() else text.PLAIN


def write(output: str | bytes) -> None:
    """Always UTF-8. A reader that has seen enough, such as `head`, is no error."""
    with contextlib.suppress(BrokenPipeError):
        sys.stdout.buffer.write(output.encode() if isinstance(output, str) else output)
        sys.stdout.buffer.flush()
