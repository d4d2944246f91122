"""Follows a call's arguments as they arrive, to know how much of them a client may safely hold.

A client can run arguments as soon as they parse. Text that stops inside an open string never
parses, and stays a prefix of the arguments under every repair, provided that all before it needs
none. So the safe points are those inside a top-level string value that follows only sound members.
"""

import re

from ... import jsontext
from ...nearmiss import is_settled, may_be_raw_path
from ...schema import Schema

_PLAIN_RUN = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrtu])*+')
_PLAIN_RUN_TO_END = re.compile(_PLAIN_RUN.pattern + r"(\\)?")
_STRUCTURE = re.compile(r'["{}\[\]]')
_PATH_START = 4  # Characters that show whether a value is a Windows path with raw backslashes.


class ArgumentPrefix:
    def __init__(self) -> None:
        self.begun = False
        self.closed = False  # The first object has ended.
        self._depth = 0
        self._in_string = self._in_value = self._escaping = self._unsound = False
        self._value_start = ""  # The first characters of the open top-level string value, as they came.
        self._gap: list[str] = []  # The text since the last top-level string value.
        self._unchecked: list[str] = []  # Gaps, each as an object of its own, that no schema has seen yet.

    @property
    def midway(self) -> bool:
        return self.begun and not self.closed and not self._unsound

    def lengthen(self, text: str) -> bool:
        """Read a fragment only if it does nothing but lengthen the open string value. Returns whether it did."""
        match = _PLAIN_RUN_TO_END.fullmatch("\\" + text if self._escaping else text) if self._in_value else None
        if match and len(self._value_start) < _PATH_START:
            return False
        if match:
            self._escaping = match.lastindex is not None
        return match is not None

    def feed(self, text: str) -> str:
        """Read a fragment. Returns it with raw control characters in top-level string values escaped."""
        if self.lengthen(text):
            return text
        if not self.begun and (start := text.lstrip()):
            self.begun, self._unsound = True, start[0] != "{"
        read: list[str] = []
        at = 0
        while at < len(text) and not self.closed:
            in_value = self._in_value
            end = self._read_string(text, at) if self._in_string else self._read_structure(text, at)
            read.append(jsontext.escape_controls(text[at:end]) if in_value and not self._unsound else text[at:end])
            at = end
        return "".join(read) + text[at:]

    def is_safe(self, schema: Schema) -> bool:
        """Whether everything read so far may be sent."""
        if self._unchecked:
            self._unsound = self._unsound or not all(_is_sound(gap, schema) for gap in self._unchecked)
            self._unchecked.clear()
        return self._in_value and not self._unsound and not may_be_raw_path(self._value_start)

    def _read_string(self, text: str, at: int) -> int:
        if self._escaping:
            self._escaping = False
            self._unsound |= text[at] not in '"\\/bfnrtu'
            end = at + 1
        elif (end := jsontext.skip(_PLAIN_RUN, text, at)) < len(text):
            self._escaping = text[end] == "\\"
            self._in_string = text[end] != '"'
            end += 1
        if not self._in_value:
            self._gap.append(text[at:end])
            return end
        if len(self._value_start) < _PATH_START:
            self._value_start = (self._value_start + text[at:end])[:_PATH_START]
        if not self._in_string:
            self._unsound |= len(self._value_start) == _PATH_START and may_be_raw_path(self._value_start)
            self._in_value, self._value_start, self._gap = False, "", ['{"":""']
        return end

    def _read_structure(self, text: str, at: int) -> int:
        match = _STRUCTURE.search(text, at)
        if between := text[at : match.start() if match else None].strip():
            self._gap.append(between)
        if not match:
            return len(text)
        mark = match[0]
        if mark == '"' and self._depth == 1 and self._gap[-1].endswith(":"):
            self._in_value = True
            self._unchecked.append("".join(self._gap) + '""}')
        self._gap.append(mark)
        self._in_string = mark == '"'
        self._depth += (mark in "{[") - (mark in "}]")
        self.closed = mark in "}]" and self._depth <= 0
        return match.end()


def _is_sound(gap: str, schema: Schema) -> bool:
    """Whether the members in `gap` need no repair, and its last one may be a string."""
    members = jsontext.object_in(gap)
    if not members:
        return False
    opening_key, _ = members.popitem()
    members.pop("", None)
    return is_settled(members, opening_key, schema)
