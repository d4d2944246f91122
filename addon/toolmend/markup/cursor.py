"""Text that is still arriving, and a cursor for parsers that can wait.

A parser is a generator. It reads as if the whole text were there, and each read yields until enough has
come to be sure of the answer. So no parser can tell how the text was split.
"""

import io
from collections.abc import Callable, Generator

from .markers import Markers, Token, marker

type Parser[Result] = Generator[None, None, Result]
type _Search = Callable[[str, int], object]

_LOOKBEHIND = 2
_NOT_SPACE = marker(r"\S")


class TextCursor:
    def __init__(self) -> None:
        self.position = 0
        self.ran_out = False  # A read met the end of the finished text, where more could have satisfied it.
        self.unfinished_marker = ""  # What the last search ended on, if the text ends inside a marker.
        self._text = io.StringIO(newline="")
        self._closed = False
        self._window = ""  # The text from `_offset` on, which is all that a read has to look at.
        self._offset = 0
        self._sought: _Search | None = None

    def __len__(self) -> int:
        return self._text.tell()

    def between(self, start: int, end: int) -> str:
        self._text.seek(start)
        text = self._text.read(max(end - start, 0))
        self._text.seek(0, io.SEEK_END)
        return text

    @property
    def passed(self) -> int:
        """How far the parser has come, counting the text that it slept through."""
        return len(self) if self._sought else self.position

    def absorb(self, text: str) -> bool:
        """Take `text` without waking the parser, if it holds nothing that the parser is looking for."""
        sought = self._sought
        if sought is None or (sought(text, 0) and self._finds_in_context(sought, text)):
            return False
        self._text.write(text)
        return True

    def _finds_in_context(self, sought: _Search, text: str) -> bool:
        """Look again, behind the text too: some markers cannot stand in mid-sentence."""
        before = self.between(max(len(self) - _LOOKBEHIND, 0), len(self))
        return sought(before + text, len(before)) is not None

    def extend(self, text: str) -> None:
        position = self.passed
        self._text.write(text)
        self._sought = None
        self._read_window(position)

    def close(self) -> None:
        self.extend("")
        self._closed = True

    def seek(self, position: int) -> None:
        """Move anywhere, even back. A parser that only moves forward within what it has seen sets `position`."""
        if max(position - _LOOKBEHIND, 0) < self._offset:
            self._read_window(position)
        self.position = position

    def _read_window(self, position: int) -> None:
        self.position = position
        self._offset = max(position - _LOOKBEHIND, 0)
        self._text.seek(self._offset)
        self._window = self._text.read()

    def find[Meaning](self, markers: Markers[Meaning]) -> Parser[Token[Meaning] | None]:
        """Move past the next of `markers`, or to the end if there is none.

        While the text ends in the start of a marker, the cursor waits there. While it does not, the parser sleeps,
        and `absorb` takes text for it.
        """
        search = markers.whole_or_begun.search
        while True:
            match = search(self._window, self.position - self._offset)
            token = match and markers.token(match, self._offset)
            if token is None and self._closed:
                self.unfinished_marker = match[0] if match else ""
                match = match and markers.whole.search(self._window, match.start())
                token = match and markers.token(match, self._offset)
                self.ran_out |= token is None
            if token or self._closed:
                self.position = token.end if token else len(self)
                return token
            if match:
                self.position = self._offset + match.start()
            else:
                self._sought = search
            yield

    def peek[Meaning](self, markers: Markers[Meaning]) -> Parser[Token[Meaning] | None]:
        """The one of `markers` that starts at the cursor."""
        while True:
            index = self.position - self._offset
            match = markers.whole_or_begun.match(self._window, index)
            if match is None and index < len(self._window):
                return None
            if match and (token := markers.token(match, self._offset)):
                return token
            if self._closed:
                match = markers.whole.match(self._window, index)
                self.ran_out |= match is None
                return match and markers.token(match, self._offset)
            yield

    def take[Meaning](self, markers: Markers[Meaning]) -> Parser[Token[Meaning] | None]:
        """Move past white space, and then past one of `markers` if it comes next."""
        yield from self.skip_space()
        if token := (yield from self.peek(markers)):
            self.position = token.end
        return token

    def skip_space(self) -> Parser[bool]:
        """Move past white space, and say whether any text is left."""
        index = self.position - self._offset
        if self._window[index : index + 1].strip():
            return True
        if token := (yield from self.find(_NOT_SPACE)):
            self.position = token.start
        return token is not None
