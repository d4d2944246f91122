"""Reads one channel of a reply as it arrives, and finds its framing and its last word."""

import re
from collections.abc import Callable
from enum import Enum, auto
from sys import maxsize

from ..context import RequestContext
from ..rules import Rule
from . import bare_header, blocks, dialects, grammars
from .blocks import MarkupBlock, Shape
from .cursor import Parser, TextCursor
from .dialects import Sign
from .edits import TextEdit
from .grammars import MARKERS, MarkerKind
from .last_word import LastWord
from .markdown import Enclosure, Markdown
from .markers import Markers, Token, marker
from .outcome import MarkupRefusal, TextFate
from .parse import BlockParse, excerpt


class Mode(Enum):
    """What the text at the cursor is. Only the start of a reply can enter a thought, or messages."""

    PROSE = auto()
    THOUGHT = auto()  # A think block, which stays in the content.
    THOUGHT_CHANNEL = auto()  # Gemma's think block, which becomes reasoning.
    BETWEEN_MESSAGES = auto()  # In a reply that is framed as messages. A message to a tool is read here.
    ANSWER_MESSAGE = auto()
    REASONING_MESSAGE = auto()


class _Opening(Enum):
    """What has a meaning only at the start of a reply."""

    THOUGHT = auto()
    THOUGHT_CHANNEL = auto()
    FRAMING = auto()
    MESSAGE = auto()
    STRIPPED_ANALYSIS = auto()
    STRIPPED_FINAL = auto()
    STRIPPED_CALL = auto()


_OPENINGS = Markers(
    (_Opening.THOUGHT, dialects.THINK_OPENERS),
    (_Opening.THOUGHT_CHANNEL, dialects.THOUGHT_CHANNEL_OPENERS),
    (_Opening.FRAMING, [dialects.RESPONSE_OPENER, dialects.THOUGHT_CHANNEL_CLOSER]),
    (_Opening.MESSAGE, dialects.FIRST_MESSAGE_HEADERS + dialects.MESSAGE_HEADERS),
    (_Opening.STRIPPED_CALL, [dialects.STRIPPED_HEADER, dialects.FIRST_STRIPPED_HEADER]),
    (_Opening.STRIPPED_FINAL, [dialects.STRIPPED_FINAL]),
    (_Opening.STRIPPED_ANALYSIS, [dialects.STRIPPED_ANALYSIS]),
)
_AFTER_STRIPPED_ANALYSIS = Markers(
    (_Opening.STRIPPED_CALL, [dialects.STRIPPED_HEADER]), (_Opening.STRIPPED_FINAL, [dialects.STRIPPED_FINAL])
)
_BARE_HEADER = marker(dialects.BARE_HEADER)
_THOUGHTS = (Mode.THOUGHT, Mode.THOUGHT_CHANNEL)
_MESSAGES = (Mode.BETWEEN_MESSAGES, Mode.ANSWER_MESSAGE, Mode.REASONING_MESSAGE)
_REASONING_ROUTE = re.compile(dialects.REASONING_ROUTES)
_TERMINATOR = re.compile("|".join(dialects.MESSAGE_ENDS))
_HALF_MARKER = re.compile(r"[<\[\]].{4}", re.DOTALL)  # Anything shorter may well be prose.
_OPEN_END = maxsize


class Scanner:
    def __init__(self, context: RequestContext, allows: Callable[[Rule], bool], *, is_reasoning: bool = False) -> None:
        self.cursor = TextCursor()
        self.origin = 0  # Where the channel's own text starts, after any that was carried over.
        self.answer_start = 0  # Whatever comes before is reasoning.
        self.last_word: LastWord | None = None
        self.carried_blocks: list[MarkupBlock] = []  # The reasoning's calls directly before the carried text.
        self.framing: list[TextEdit] = []
        self.refusals: dict[Rule, MarkupRefusal] = {}
        self._context = context
        self._allows = allows
        self._is_reasoning = is_reasoning
        self._mode = Mode.PROSE
        self._markdown = Markdown(self.cursor, 0)
        self._considered_from: int | None = None  # The start of the text that is being read as markup now.
        self._parse: BlockParse | None = None
        self._saw_raw_values = False
        self._parser = self._scan()

    @property
    def held_from(self) -> int | None:
        """Where the text that may yet be edited starts, or None if all of it is decided."""
        stays_text = self._parse is not None and self._parse.stays_text
        if self.last_word and self.last_word.is_held and not stays_text:
            return self.last_word.start
        return self._unfinished_from

    @property
    def _unfinished_from(self) -> int | None:
        if self._considered_from is not None and not (self._parse and self._parse.stays_text):
            return self._considered_from
        passed = self.cursor.passed
        if header := self._bare_header_before(passed):
            return passed - len(header[0]) + 1
        return None if passed == len(self.cursor) else passed

    def carry_on_from(self, reasoning: "Scanner") -> None:
        """Begin with the marker or call that the reasoning ends in, in case it goes on into the content."""
        if (start := reasoning._unfinished_from) is not None:
            self.cursor.extend(reasoning.cursor.between(start, len(reasoning.cursor)))
            self.origin = self.answer_start = len(self.cursor)
            self.carried_blocks = [*reasoning.last_word.blocks] if reasoning.last_word else []

    def feed(self, text: str) -> None:
        if not self.cursor.absorb(text):
            self.cursor.extend(text)
            next(self._parser, None)

    def close(self) -> None:
        self.cursor.close()
        next(self._parser, None)

    def dismiss_last_word(self) -> None:
        """The model has gone on, so what it had written last stays text."""
        if self.last_word and (refusal := self.last_word.as_draft()):
            self._refuse(refusal)
        self.last_word = None

    def _scan(self) -> Parser[None]:
        if not (self.origin and (yield from self._finish_carried_call())):
            yield from self._open_reply()
        while True:
            self._considered_from = None
            if self.last_word and (yield from self._prose_follows()):
                self.dismiss_last_word()
            token = yield from self.cursor.find(MARKERS)
            if token is None:
                break
            yield from self._meet(token)
        yield from self._read_half_marker()
        self._close_edit(len(self.cursor))
        if self._mode in _THOUGHTS:
            self.answer_start = len(self.cursor)

    def _prose_follows(self) -> Parser[bool]:
        """Whether anything but white space or markup is next. If the text ends in half a tag, that is markup."""
        cursor = self.cursor
        if not (yield from cursor.skip_space()):
            return False
        cursor.ran_out = False
        if (yield from cursor.peek(MARKERS)):
            return False
        if cursor.ran_out:
            rest = cursor.between(cursor.position, len(cursor))
            return not (rest[0] == "<" or _HALF_MARKER.match(rest))
        may_be_header = self._bare_header_before(cursor.position + 1)
        return not (may_be_header and (yield from cursor.peek(_BARE_HEADER)))

    def _read_half_marker(self) -> Parser[None]:
        end, half = len(self.cursor), self.cursor.unfinished_marker
        start = end - len(half)
        if not half or self._mode in (Mode.ANSWER_MESSAGE, Mode.REASONING_MESSAGE):
            return
        if self.last_word is None:
            is_alone = _HALF_MARKER.match(half) and self._markdown.starts_line(start)
            if not is_alone or (yield from self._markdown.enclosure(start)):
                return
        cut = MarkupRefusal(Rule.MARKUP_CUT_SHORT, f"The text ends inside the marker {excerpt(half)}.")
        self._note(MarkupBlock(Shape.MARKERS, start, end, text=half, refusal=None if half[1:2] == "/" else cut))

    # The start of a reply

    def _finish_carried_call(self) -> Parser[bool]:
        self._considered_from = 0
        self._markdown = Markdown(self.cursor, self.origin)
        token = yield from self.cursor.take(MARKERS)
        if token and blocks.starts_block(token):
            block = yield from blocks.read_marked(BlockParse(self.cursor, self._context, token.start), token)
            if block.calls and block.end > self.origin:
                self._note(block)
                return True
        self.cursor.seek(self.origin)
        return False

    def _open_reply(self) -> Parser[None]:
        """The start of a reply is the only place for a thought, framing, or a call with no marker."""
        cursor = self.cursor
        start = self._start_afresh(cursor.position)
        if self._is_reasoning:
            return
        self._considered_from = start
        while (opening := (yield from cursor.take(_OPENINGS))) and opening.kind is _Opening.FRAMING:
            self._frame(opening.start, opening.end)
            start = self._considered_from = self._start_afresh(opening.end)
        if opening is None:
            yield from self._open_plainly()
        elif opening.kind is _Opening.THOUGHT:
            self._mode = Mode.THOUGHT
            self._start_afresh(opening.end)
        elif opening.kind is _Opening.THOUGHT_CHANNEL:
            self._mode = Mode.THOUGHT_CHANNEL
            self._frame(start, opening.end)
            self._frame(self._start_afresh(opening.end), _OPEN_END, TextFate.REASONING)
        elif opening.kind is _Opening.MESSAGE:
            self._mode = Mode.BETWEEN_MESSAGES
            yield from self._meet(Token(Sign.MESSAGE_HEADER, opening.text, start, opening.end, {}))
        else:
            yield from self._open_with_stripped_header(opening)

    def _start_afresh(self, position: int) -> int:
        """A thought, a message and the answer are each a document of their own."""
        self._markdown = Markdown(self.cursor, position)
        return position

    def _open_plainly(self) -> Parser[None]:
        cursor = self.cursor
        token = yield from cursor.peek(MARKERS)
        if token and token.kind is not Sign.NOTATION_HEADER:
            if blocks.starts_block(token):
                cursor.position = token.end
                yield from self._meet(token)
        elif not self._markdown.is_indented(cursor.position):
            parse = self._begin(cursor.position)
            self._note((yield from blocks.read_markerless(parse, grammars.read_markerless(parse))))

    def _open_with_stripped_header(self, opening: Token[_Opening]) -> Parser[None]:
        """`analysis` is a plain word, so the text waits until a second header shows that it was one."""
        if self._markdown.is_indented(opening.start):
            return
        header, analysis = opening, None
        if opening.kind is _Opening.STRIPPED_ANALYSIS:
            second = yield from self.cursor.find(_AFTER_STRIPPED_ANALYSIS)
            if second is None:
                self.cursor.seek(opening.end)
                return
            header, analysis = second, (opening.end, second.start)
        if header.kind is _Opening.STRIPPED_CALL:
            parse = self._begin(opening.start)
            parse.core = header.start
            block = yield from blocks.read_markerless(parse, grammars.read_stripped_message(parse, header))
            block.analysis = analysis
            self._note(block)
            return
        if analysis:
            self._frame(opening.start, opening.end)
            self._frame(*analysis, TextFate.REASONING)
        self._frame(header.start, header.end)
        self._start_afresh(header.end)

    # Markers in running text

    def _meet(self, token: Token[MarkerKind]) -> Parser[None]:
        is_framing = token.kind in (Sign.MESSAGE_HEADER, Sign.MESSAGE_END)
        if self._mode is Mode.REASONING_MESSAGE and not is_framing:
            return  # The model's notes hold no calls.
        if self._mode is Mode.ANSWER_MESSAGE and not (is_framing and _TERMINATOR.match(token.text)):
            return  # Nor does a message for the user. Until it has ended, a header in it is only text.
        if token.kind is Sign.KEY:
            yield from self._meet_key(token)
            return
        if self._considered_from is None:
            self._considered_from = token.start
        if token.kind is Sign.THINK_END:
            yield from self._meet_think_closer(token)
        elif is_framing and self._mode in _MESSAGES:
            yield from self._meet_framing(token)
        elif not blocks.starts_block(token):
            self.dismiss_last_word()
        elif self.last_word or not (yield from self._is_quoted(token)):
            yield from self._read_block(token)

    def _is_quoted(self, token: Token[MarkerKind]) -> Parser[bool]:
        is_closer = token.kind in blocks.CLOSING
        enclosure = yield from self._markdown.enclosure(token.start, may_close_fence=not is_closer)
        if enclosure and not (is_closer or blocks.is_ordinary(token)):
            self._refuse(MarkupRefusal(Rule.MARKUP_QUOTED, f"{excerpt(token.text)} stands in {enclosure.value}."))
        return enclosure is not None

    def _ends_part(self, token: Token[MarkerKind]) -> Parser[bool]:
        """Whether a token that ends a thought or a message is meant, and not only shown as code.

        Reasoning is careless with its fences and backticks, and they must not hide the answer after it.
        """
        if self.last_word:
            return True
        if self._mode in (*_THOUGHTS, Mode.REASONING_MESSAGE):
            return not self._markdown.touches_backtick(token.start)
        enclosure = yield from self._markdown.enclosure(token.start)
        return enclosure not in (Enclosure.CODE_SPAN, Enclosure.FENCED_CODE)

    def _meet_think_closer(self, token: Token[MarkerKind]) -> Parser[None]:
        """If no tag opened the thought, the prompt did, and then only the first closer counts."""
        may_end = self._mode in _THOUGHTS or (self._mode is Mode.PROSE and self.answer_start == self.origin)
        if not (may_end and (yield from self._ends_part(token))):
            self.dismiss_last_word()
            return
        if self._mode is Mode.THOUGHT_CHANNEL:
            self._close_edit(token.start)
            self._frame(token.start, token.end)
        self._mode, self.answer_start = Mode.PROSE, token.end
        if self.last_word:
            if not (yield from self.cursor.skip_space()):
                return  # The call ends the thought, and the thought ends the reply.
            self.cursor.seek(token.end)
            self.dismiss_last_word()
        yield from self._open_reply()

    def _meet_framing(self, token: Token[MarkerKind]) -> Parser[None]:
        if not (yield from self._ends_part(token)):
            return
        self._close_edit(token.start)
        self._mode = Mode.BETWEEN_MESSAGES
        if grammars.is_header(token):
            self._start_afresh(token.start)
            yield from self._read_block(token)
            return
        self.dismiss_last_word()
        self._frame(token.start, self._start_afresh(token.end))
        if token.kind is Sign.MESSAGE_END:
            return
        if _REASONING_ROUTE.search(token.text):
            self._mode = Mode.REASONING_MESSAGE
            self._frame(token.end, _OPEN_END, TextFate.REASONING)
        else:
            self._mode = Mode.ANSWER_MESSAGE

    def _meet_key(self, key: Token[MarkerKind]) -> Parser[None]:
        """A key outside any call is only text, unless the line before it is what is left of a header."""
        line = self._bare_header_before(key.start)
        if line is None or not line["end"]:
            self.dismiss_last_word()
            return
        text = line[0][1:]
        self.cursor.seek(key.start)
        yield from self._meet(Token(Sign.BARE_HEADER, text, key.start - len(text), key.start, {"name": line["name"]}))
        self.cursor.seek(max(self.cursor.position, key.end))

    def _bare_header_before(self, position: int) -> re.Match[str] | None:
        start = position - bare_header.LONGEST
        if start > self.answer_start:
            return bare_header.at_end_of(self.cursor.between(start, position), self._context)
        return bare_header.at_end_of("\n" + self.cursor.between(self.answer_start, position), self._context)

    # Blocks

    def _read_block(self, token: Token[MarkerKind]) -> Parser[None]:
        parse = self._begin(token.start)
        if token.kind is Sign.VALUE_END and self._saw_raw_values and self.last_word and self.last_word.holds_calls:
            detail = "A value's closer follows the call, so the call may be only a part of some value."
            parse.refuse(Rule.MARKUP_AMBIGUOUS, detail)
        block = yield from blocks.read_marked(parse, token)
        self._saw_raw_values |= parse.raw_values
        self._note(block)

    def _begin(self, start: int) -> BlockParse:
        self.cursor.ran_out = False
        alone = self.last_word is not None or self._markdown.starts_line(start)
        self._parse = BlockParse(self.cursor, self._context, start, alone, core=start)
        return self._parse

    def _note(self, block: MarkupBlock) -> None:
        parse, self._parse = self._parse, None
        if block.shape is Shape.PROSE:
            self.dismiss_last_word()
            if block.refusal:
                self._refuse(block.refusal)
            return
        self._markdown.skip_to(block.end)
        if self.last_word is None:
            self.last_word = LastWord(block.start if self._considered_from is None else self._considered_from)
        self.last_word.add(block)
        if parse and parse.stays_text:
            self.last_word.is_held = False

    def _refuse(self, refusal: MarkupRefusal) -> None:
        self.refusals.setdefault(refusal.rule, refusal)

    # Framing

    def _frame(self, start: int, end: int, fate: TextFate = TextFate.DROP) -> None:
        if self._allows(Rule.MARKUP_FRAMING):
            self.framing.append(TextEdit(start, end, fate, Rule.MARKUP_FRAMING))

    def _close_edit(self, position: int) -> None:
        if self.framing and self.framing[-1].end == _OPEN_END:
            self.framing[-1].end = position
