"""Knows whether a place in the text is in a code span, a code block or a block quote.

This is the part of CommonMark's algorithm that bears on that. Each line first continues the open containers
(block quotes and list items), may then open new ones, and ends in a leaf. A line of text after a paragraph
continues it even if it does not repeat the containers' markers. Within a paragraph, a run of backticks opens
a span only if a run of the same length follows, so the answer may have to wait for more text.

It departs from CommonMark three times, for the way that models write. HTML blocks are paragraphs. A backtick
that touches a marker quotes it even if nothing closes it. And a closing fence counts although a marker follows
on its line, because templates join the two.

The text is read only when a marker turns up, so text without one pays nothing.
"""

import re
from enum import Enum, auto

from .cursor import Parser, TextCursor
from .markers import marker

BLANK_LINE = r"\n[ \t\r]{0,32}+\n"
_BLOCK_QUOTE = 0  # In the list of containers. Any other number is the indent of a list item's content.
_DEEPEST = 32
_LOOKBEHIND = 32
_CODE_INDENT = 4
_QUOTE_MARKER = re.compile(r" {0,3}> ?")
_ITEM_MARKER = re.compile(r"(?P<marker> {0,3}(?:[-*+]|(?P<number>\d{1,9})[.)]))(?: {1,4}(?=\S)| |$)")
_FENCE = re.compile(r" {0,3}(`{3,}+|~{3,}+)(.*)")
_THEMATIC_BREAK = re.compile(r" {0,3}([-*_])(?: *+\1){2,}+ *+")
_UNDERLINE = re.compile(r" {0,3}(?:=++|-++) *+")
_HEADING = re.compile(r" {0,3}#{1,6}(?: |$)")
_TICKS = re.compile(r"(\\*+)(`++)|\\++")  # The last part only keeps a long run of backslashes linear.
_TOUCHING = re.compile(r"(?<![A-Za-z0-9`)])`++\Z")  # After a word, it is more likely to be a closer.
_LEADS_UP = re.compile(r"```\w*+\s*+\Z|`to=\S*+\Z")  # A fence in mid-line, or a header that is no marker there.
_TICK_OR_BLANK_LINE = marker(r"`{1,64}+(?=[^`])", BLANK_LINE)
_STAND_IN = "x"  # For the marker, so that its line is not taken for a blank one.


class Enclosure(Enum):
    CODE_SPAN = "a code span"
    FENCED_CODE = "a code block"
    INDENTED_CODE = "an indented code block"
    BLOCK_QUOTE = "a block quote"


class _Leaf(Enum):
    NONE = auto()
    EMPTY_ITEM = auto()
    PARAGRAPH = auto()
    HEADING = auto()
    INDENTED_CODE = auto()
    FENCE_OPENER = auto()  # The line that opens fenced code, unless a backtick turns up later in it.
    FENCED_CODE = auto()


class Markdown:
    """Reads the text from `start` on. The places that it is asked about must not go backwards."""

    def __init__(self, cursor: TextCursor, start: int) -> None:
        self._cursor = cursor
        self._start = self._read_to = start
        self._in_line = False  # The start of the current line has been read.
        self._containers: list[int] = []
        self._leaf = _Leaf.NONE
        self._fence = ""
        self._openers: list[int] = []  # The lengths of the paragraph's runs of backticks that are still open.
        self._unmatched: set[int] = set()  # The lengths that the rest of the paragraph is known to lack.
        self._span_end = 0
        self._sure_opener = 0  # The length of an open run that touches a marker, and so needs no closer.

    def starts_line(self, position: int) -> bool:
        before = self._before(position).rstrip(" \t")
        return not before or before.endswith("\n")

    def is_indented(self, position: int) -> bool:
        """Whether the text's first word, which starts at `position`, is indented as code."""
        return len(self._before(position).rpartition("\n")[2].expandtabs(_CODE_INDENT)) >= _CODE_INDENT

    def skip_to(self, position: int) -> None:
        """Pass over a call, whose backticks are data."""
        self._read_to = position

    def touches_backtick(self, position: int) -> bool:
        """Whether a code span opens directly before `position`. Unlike `enclosure`, this never waits."""
        self._read(position, may_close_fence=True)
        return bool(self._openers and _TOUCHING.search(self._before(position)))

    def enclosure(self, position: int, *, may_close_fence: bool = True) -> Parser[Enclosure | None]:
        """What the marker at `position` stands in. The cursor is where it was afterwards."""
        self._read(position, may_close_fence=may_close_fence)
        if self._leaf in (_Leaf.FENCE_OPENER, _Leaf.FENCED_CODE):
            return Enclosure.FENCED_CODE
        if self._leaf is _Leaf.INDENTED_CODE:
            return Enclosure.INDENTED_CODE
        if _BLOCK_QUOTE in self._containers:
            return Enclosure.BLOCK_QUOTE
        if self._openers and (self.touches_backtick(position) or _LEADS_UP.search(self._before(position))):
            self._sure_opener = self._openers[-1]
        if self._sure_opener or position < self._span_end or (yield from self._span_closes()):
            return Enclosure.CODE_SPAN
        return None

    def _before(self, position: int) -> str:
        return self._cursor.between(max(position - _LOOKBEHIND, self._start), position)

    def _span_closes(self) -> Parser[bool]:
        """Look ahead for a closer. What is learnt is kept, so that no text is searched twice for one length."""
        lengths = set(self._openers) - self._unmatched
        if not lengths:
            return False
        cursor, resume = self._cursor, self._cursor.position
        while (found := (yield from cursor.find(_TICK_OR_BLANK_LINE))) and found.text[0] == "`":
            if len(found.text) in lengths:
                self._span_end = found.end
                break
        else:
            self._unmatched |= lengths
        cursor.seek(resume)
        return self._span_end > resume

    def _read(self, position: int, *, may_close_fence: bool) -> None:
        *lines, last = self._cursor.between(self._read_to, position).split("\n")
        for line in lines:
            self._read_line(line.removesuffix("\r"))
            self._in_line = False
        if self._in_line or not (may_close_fence and self._closes_fence(last.expandtabs(_CODE_INDENT))):
            self._read_line(last + _STAND_IN)
        else:
            self._leaf = _Leaf.PARAGRAPH
        self._read_to, self._in_line = position, True

    def _read_line(self, text: str) -> None:
        """Read a line, or more of the current one."""
        if not self._in_line:
            text = self._start_line(text.expandtabs(_CODE_INDENT))
        if "`" not in text:
            return
        if self._leaf is _Leaf.FENCE_OPENER and self._fence[0] == "`":
            self._leaf, self._openers = _Leaf.PARAGRAPH, [len(self._fence)]
        if self._leaf in (_Leaf.PARAGRAPH, _Leaf.HEADING):
            self._read_backticks(text)

    def _start_line(self, line: str) -> str:
        """Settle the line's containers and its leaf. Returns what follows their markers."""
        if self._closes_fence(line):
            self._leaf = _Leaf.NONE
            return ""
        rest, continued = self._continue_containers(line)
        continues_all = continued == len(self._containers)
        if continues_all and self._leaf in (_Leaf.FENCE_OPENER, _Leaf.FENCED_CODE):
            self._leaf = _Leaf.FENCED_CODE
            return ""
        in_paragraph = self._leaf is _Leaf.PARAGRAPH
        if in_paragraph and continues_all and _UNDERLINE.fullmatch(rest):
            rest = ""
        rest, opened = _open_containers(rest, _DEEPEST - continued, interrupts=in_paragraph and continues_all)
        fence = _FENCE.match(rest)
        leaf = _leaf_of(rest, fence)
        if in_paragraph and not opened and leaf in (_Leaf.PARAGRAPH, _Leaf.INDENTED_CODE):
            return rest
        self._containers[continued:] = opened
        self._leaf = _Leaf.EMPTY_ITEM if opened and opened[-1] != _BLOCK_QUOTE and not rest.strip() else leaf
        self._openers, self._unmatched = [], set()
        self._span_end = self._sure_opener = 0
        if fence and leaf is _Leaf.FENCE_OPENER:
            self._fence = fence[1]
            return fence[2]
        return rest

    def _continue_containers(self, line: str) -> tuple[str, int]:
        """What follows the markers of the open containers, and how many of them the line continues."""
        is_blank = not line.strip()
        for count, indent in enumerate(self._containers):
            if indent == _BLOCK_QUOTE:
                if not (quote := _QUOTE_MARKER.match(line)):
                    return line, count
                line = line[quote.end() :]
                is_blank = not line.strip()
            elif line[:indent].strip() or (is_blank and self._is_empty_item(count)):
                return line, count
            else:
                line = line[indent:]
        return line, len(self._containers)

    def _is_empty_item(self, depth: int) -> bool:
        return self._leaf is _Leaf.EMPTY_ITEM and depth == len(self._containers) - 1

    def _closes_fence(self, line: str) -> bool:
        if self._leaf not in (_Leaf.FENCE_OPENER, _Leaf.FENCED_CODE) or self._fence not in line:
            return False
        rest, continued = self._continue_containers(line)
        fence = _FENCE.match(rest) if continued == len(self._containers) else None
        return bool(fence and fence[1].startswith(self._fence) and not fence[2].strip())

    def _read_backticks(self, text: str) -> None:
        for backslashes, ticks in _TICKS.findall(text):
            if len(ticks) in self._openers:  # Inside a span, a backslash escapes nothing.
                del self._openers[self._openers.index(len(ticks)) :]
                if self._sure_opener not in self._openers:
                    self._sure_opener = 0
            elif (length := len(ticks) - len(backslashes) % 2) > 0 and length not in self._openers:
                self._openers.append(length)


def _open_containers(rest: str, most: int, *, interrupts: bool) -> tuple[str, list[int]]:
    """The containers that open at the start of `rest`. Only some list items may interrupt a paragraph."""
    opened: list[int] = []
    while len(opened) < most and not _THEMATIC_BREAK.fullmatch(rest):
        if quote := _QUOTE_MARKER.match(rest):
            opened.append(_BLOCK_QUOTE)
            rest = rest[quote.end() :]
            continue
        item = _ITEM_MARKER.match(rest)
        if item is None:
            break
        content = rest[item.end() :]
        if interrupts and not opened and (not content.strip() or int(item["number"] or 1) != 1):
            break
        opened.append(max(item.end(), item.end("marker") + 1))
        rest = content
    return rest, opened


def _leaf_of(rest: str, fence: re.Match[str] | None) -> _Leaf:
    if not rest.strip() or _THEMATIC_BREAK.fullmatch(rest):
        return _Leaf.NONE
    if rest.startswith(" " * _CODE_INDENT):
        return _Leaf.INDENTED_CODE
    if fence and not (fence[1][0] == "`" and "`" in fence[2]):
        return _Leaf.FENCE_OPENER
    return _Leaf.HEADING if _HEADING.match(rest) else _Leaf.PARAGRAPH
