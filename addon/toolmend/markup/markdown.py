"""Knows whether a place in the text is inside Markdown's code quotes.

It reads the prose only when a marker turns up, so text without one pays nothing for it.
"""

import re

from .cursor import TextCursor

# Any indent, quote or bullet may precede a fence, because one inside a list is still a fence.
_FENCE = re.compile(r"([ \t>]*+(?:(?:[-*+]|\d{1,9}[.)]) +)?)(`{3,}+(?!.*`)|~{3,})")
_TICKS = re.compile(r"\\?`+")
_FENCE_LENGTH = 3
_SLACK = 3  # How much further than its opener a closing fence may be indented.


class Quotes:
    def __init__(self, cursor: TextCursor, start: int) -> None:
        self.fence = ""
        self._cursor = cursor
        self._read_to = start
        self._at_start = True
        self._indent = 0
        self._ticks = ""  # The run that opened the current inline code.
        self._holds_marker = False

    def skip_to(self, position: int) -> None:
        """Pass over a call, whose backticks are data."""
        self._read_to, self._at_start = position, False

    def cover(self, position: int, *, ends_line: bool = False) -> bool:
        """Whether the marker at `position` is quoted. `ends_line` lets a fence close just before it."""
        *lines, last = self._cursor.between(self._read_to, position).split("\n")
        starts_line = self._at_start
        for line in lines:
            self._read(line, whole=starts_line)
            self._end_line(blank=starts_line and not line.strip())
            starts_line = True
        self._read(last, whole=starts_line and (ends_line if self.fence else "`" not in last))
        self._read_to, self._at_start = position, False
        self._holds_marker = bool(self._ticks)
        return bool(self.fence or self._ticks)

    def _read(self, line: str, *, whole: bool) -> None:
        if "`" not in line and "~" not in line:
            return
        fence = _FENCE.match(line) if whole else None
        if self.fence:
            if fence and self._closes(fence):
                self.fence = ""
        elif fence and fence[2] != self._ticks:
            self._indent, self.fence, self._ticks = len(fence[1]), fence[2], ""
        else:
            for run in _TICKS.findall(line):
                self._toggle(run)

    def _closes(self, fence: re.Match[str]) -> bool:
        bare = not fence[1].strip(" \t>") and not fence.string[fence.end() :].strip()
        return bare and fence[2].startswith(self.fence) and len(fence[1]) <= self._indent + _SLACK

    def _toggle(self, run: str) -> None:
        if not self._ticks:
            self._ticks = run.removeprefix("\\`")
            self._holds_marker = False
        elif run.removeprefix("\\") == self._ticks:
            self._ticks = ""

    def _end_line(self, *, blank: bool) -> None:
        """Forget a stray backtick, unless it seems to open a quotation of several lines."""
        signs = self._holds_marker + (len(self._ticks) >= _FENCE_LENGTH)
        if signs <= blank:
            self._ticks = ""
