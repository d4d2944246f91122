"""Reads one channel of a reply as it arrives, and notes the calls, framing and leftovers in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from sys import maxsize

from .. import limits
from ..context import RequestContext
from ..rules import Rule
from . import blocks, dialects, grammars
from .blocks import MarkupBlock
from .cursor import Parser, TextCursor
from .dialects import Sign, Wrapper
from .grammars import MARKERS, MarkerKind
from .markdown import Quotes
from .markers import Markers, Token
from .outcome import Fate, Refusal
from .parse import BlockParse, excerpt


class _Opening(Enum):
    """What has a meaning only at the start of a reply."""

    THINK = auto()
    RESPONSE = auto()
    MESSAGE = auto()
    STRIPPED_ANALYSIS = auto()
    STRIPPED_FINAL = auto()
    STRIPPED_CALL = auto()


_OPENINGS = Markers(
    (_Opening.THINK, dialects.THINK_OPENERS),
    (_Opening.RESPONSE, [dialects.RESPONSE_OPENER]),
    (_Opening.MESSAGE, dialects.FIRST_MESSAGE_HEADERS + dialects.MESSAGE_HEADERS),
    (_Opening.STRIPPED_CALL, [dialects.STRIPPED_HEADER, dialects.FIRST_STRIPPED_HEADER]),
    (_Opening.STRIPPED_FINAL, [dialects.STRIPPED_FINAL]),
    (_Opening.STRIPPED_ANALYSIS, [dialects.STRIPPED_ANALYSIS]),
)
_AFTER_STRIPPED_ANALYSIS = Markers(
    (_Opening.STRIPPED_CALL, [dialects.STRIPPED_HEADER]), (_Opening.STRIPPED_FINAL, [dialects.STRIPPED_FINAL])
)
_REASONING_ROUTE = re.compile(dialects.REASONING_ROUTES)
_WRAPPER_CLOSER = re.compile("|".join(dialects.WRAPPER_CLOSERS))
_TERMINATOR = re.compile("|".join(dialects.MESSAGE_ENDS))
_HALF_MARKER = re.compile(r"[<\[\]].{4}", re.DOTALL)  # Anything shorter may well be prose.


@dataclass(slots=True)
class TextEdit:
    """A stretch of content that does not stay as it is."""

    start: int
    end: int
    fate: Fate
    rule: Rule


class Scanner:
    def __init__(self, context: RequestContext, allows: Callable[[Rule], bool], *, is_reasoning: bool = False) -> None:
        self.cursor = TextCursor()
        self.origin = 0  # Where the channel's own text starts, after any that was carried over.
        self.answer_start = 0  # Whatever comes before is reasoning.
        self.blocks: list[MarkupBlock] = []  # Those that hold calls or end the text.
        self.edits: list[TextEdit] = []
        self.refusals: dict[Rule, Refusal] = {}
        self.draft_refusals: dict[Rule, Refusal] = {}
        self.first_found: int | None = None  # From here on, nothing is decided before the end.
        self._context = context
        self._allows = allows
        self._is_reasoning = is_reasoning
        self._in_think_block = False
        self._framed = False  # The reply began with a message header.
        self._message: Fate | None = None  # The fate of the open message's body, unless that is a call.
        self._quotes = Quotes(self.cursor, 0)
        self._considered_from: int | None = None  # The start of the text that is being judged now.
        self._parse: BlockParse | None = None
        self._call_count = 0
        self._parser = self._scan()

    @property
    def held_from(self) -> int | None:
        """Where the text that may yet be edited starts, or None if all of it is decided."""
        if self.first_found is not None or self._in_think_block:
            return self.first_found
        return self._unfinished_from

    @property
    def _unfinished_from(self) -> int | None:
        if self._considered_from is not None and not (self._parse and self._parse.refusal):
            return self._considered_from
        return None if self.cursor.passed == len(self.cursor) else self.cursor.passed

    def carry_on_from(self, reasoning: "Scanner") -> None:
        """Begin with the marker or call that the reasoning ends in, in case it goes on into the content."""
        if (start := reasoning._unfinished_from) is not None:
            self.cursor.extend(reasoning.cursor.between(start, len(reasoning.cursor)))
            self.origin = self.answer_start = len(self.cursor)

    def feed(self, text: str) -> None:
        self.cursor.extend(text)
        next(self._parser, None)

    def close(self) -> None:
        self.cursor.close()
        next(self._parser, None)

    def _scan(self) -> Parser[None]:
        if self.origin:
            yield from self._finish_carried_call()
        yield from self._open_reply()
        while token := (yield from self.cursor.find(MARKERS)):
            yield from self._meet(token)
            self._considered_from = None
        end, half = len(self.cursor), self.cursor.unfinished_marker
        if self._in_think_block:
            self._end_thought(end)
        elif self._message is None and _HALF_MARKER.match(half) and not self._quotes.cover(end - len(half)):
            self._note(MarkupBlock(end - len(half), end, leftover=True))
        self._end_message(end)

    def _finish_carried_call(self) -> Parser[None]:
        self._considered_from = 0
        token = yield from self.cursor.take(MARKERS)
        if token and blocks.starts_block(token):
            block = yield from blocks.read_marked(BlockParse(self.cursor, self._context, token.start), token)
            if block.calls and block.end > self.origin:
                self._note(block)
                self.cursor.seek(block.end)
                return
        self.cursor.seek(self.origin)

    def _open_reply(self) -> Parser[None]:
        """The start of a reply is the only place for a think block, framing, or a call with no marker."""
        cursor = self.cursor
        self._quotes = Quotes(cursor, cursor.position)
        if self._is_reasoning:
            return
        start = self._considered_from = cursor.position
        while (opening := (yield from cursor.take(_OPENINGS))) and opening.kind is _Opening.RESPONSE:
            self._frame(opening.start, opening.end)
            self._quotes = Quotes(cursor, opening.end)
            start = self._considered_from = opening.end
        if opening is None:
            yield from self._open_plainly()
        elif opening.kind is _Opening.THINK:
            self._in_think_block = True
            self._quotes = Quotes(cursor, opening.end)
        elif opening.kind is _Opening.MESSAGE:
            self._framed = True
            yield from self._meet(Token(Sign.MESSAGE_HEADER, opening.text, start, opening.end, {}))
        else:
            yield from self._open_with_stripped_header(opening)
        self._considered_from = None

    def _open_plainly(self) -> Parser[None]:
        token = yield from self.cursor.peek(MARKERS)
        if token and token.kind is not Sign.NOTATION_HEADER:
            self.cursor.position = token.end
            yield from self._meet(token)
        else:
            parse = self._begin(self.cursor.position)
            self._note((yield from blocks.read_markerless(parse, grammars.read_markerless(parse))))

    def _open_with_stripped_header(self, opening: Token[_Opening]) -> Parser[None]:
        """`analysis` is a plain word, so the text waits until a second header shows that it was one."""
        header, analysis = opening, None
        if opening.kind is _Opening.STRIPPED_ANALYSIS:
            second = yield from self.cursor.find(_AFTER_STRIPPED_ANALYSIS)
            if second is None:
                self.cursor.seek(opening.end)
                return
            header, analysis = second, (opening.end, second.start)
        if header.kind is _Opening.STRIPPED_CALL:
            parse = self._begin(opening.start)
            call = grammars.read_stripped_message(parse, header)
            block = yield from blocks.read_markerless(parse, call)
            block.analysis = analysis
            self._note(block)
            return
        if analysis:
            self._frame(opening.start, opening.end)
            self._frame(*analysis, Fate.REASONING)
        self._frame(header.start, header.end)
        self._quotes = Quotes(self.cursor, header.end)

    def _meet(self, token: Token[MarkerKind]) -> Parser[None]:
        if self._message is not None and token.kind not in (Sign.MESSAGE_HEADER, Sign.MESSAGE_END):
            return  # A message for the user, or the model's notes, holds no calls.
        if self._message is Fate.KEEP and not _TERMINATOR.match(token.text):
            return  # Until it has ended, a header in it is only text.
        quoted = self._is_quoted(token)
        if token.kind is Sign.THINK_END:
            if self._ends_thought(quoted=quoted):
                self._end_thought(token.end)
                yield from self._open_reply()
        elif quoted:
            if grammars.is_header(token) or (isinstance(token.kind, Wrapper) and not blocks.is_ordinary(token)):
                self._refuse(Refusal(Rule.MARKUP_QUOTED, f"{excerpt(token.text)} stands inside code quotes."))
        elif blocks.starts_block(token):
            yield from self._read_block(token)
        elif self._framed or self._follows_call(token):
            self._framed = True
            self._turn_message(token)

    def _read_block(self, token: Token[MarkerKind]) -> Parser[None]:
        self._end_message(token.start)
        parse = self._begin(token.start)
        block = yield from blocks.read_marked(parse, token)
        block.leftover |= token.kind in blocks.CLOSING and self._is_stray(block)
        self._note(block)
        if self._framed and token.kind is Sign.MESSAGE_HEADER and not (block.calls or parse.trailers_end):
            self._message = Fate.KEEP

    def _is_stray(self, block: MarkupBlock) -> bool:
        """Whether a run of closers belongs to no opener and to no sentence, and cannot be ordinary XML."""
        if (
            block.calls
            or block.refusal
            or self.refusals
            or self.cursor.between(max(block.start - 1, 0), block.start) == " "
        ):
            return False
        return bool(_WRAPPER_CLOSER.search(self.cursor.between(block.start, block.end)))

    def _follows_call(self, token: Token[MarkerKind]) -> bool:
        """A header straight after a call shows that the reply is framed, however it began."""
        last = self.blocks[-1] if self.blocks and not self._is_reasoning else None
        return bool(last and last.calls and last.held and last.end == token.start)

    def _ends_thought(self, *, quoted: bool) -> bool:
        """Only the first closer counts. A fence that a think block left open does not hide it."""
        is_first = self.answer_start == self.origin
        return is_first and (not quoted or (self._in_think_block and bool(self._quotes.fence)))

    def _is_quoted(self, token: Token[MarkerKind]) -> bool:
        # Templates join a marker straight on to the text before it, even if that is a closing fence.
        covered = self._quotes.cover(token.start, ends_line=token.kind not in blocks.CLOSING)
        return covered and not (self._message is Fate.REASONING and self._quotes.fence)

    def _begin(self, start: int) -> BlockParse:
        if self._considered_from is None:
            self._considered_from = start
        self.cursor.ran_out = False
        self._parse = BlockParse(self.cursor, self._context, start, core=start)
        return self._parse

    def _note(self, block: MarkupBlock) -> None:
        self._parse = None
        if block.calls or block.refusal:
            self._quotes.skip_to(block.end)
        if (block.cut or block.leftover) and block.end > self.cursor.position:
            self.cursor.seek(block.end)
        if block.refusal and not block.leftover:
            self._refuse(block.refusal)
        # An echo counts too, because each one costs a search of the tool results.
        echoed = block.refusal is not None and block.refusal.rule is Rule.MARKUP_ECHOED
        self._call_count += len(block.calls) + echoed
        limits.check_calls(self._call_count)
        if block.calls or block.cut or block.leftover:
            self.blocks.append(block)
            block.held = not self._in_think_block
            if block.held and self.first_found is None:
                self.first_found = block.start if self._considered_from is None else self._considered_from

    def _refuse(self, refusal: Refusal) -> None:
        self.refusals.setdefault(refusal.rule, refusal)

    def _end_thought(self, position: int) -> None:
        """If no tag opened the think block, the prompt did."""
        self._in_think_block = False
        self.answer_start = position
        self.draft_refusals, self.refusals = self.refusals, {}

    def _turn_message(self, token: Token[MarkerKind]) -> None:
        self._end_message(token.start)
        self._frame(token.start, token.end)
        self._quotes = Quotes(self.cursor, token.end)
        if token.kind is Sign.MESSAGE_HEADER:
            self._message = Fate.REASONING if _REASONING_ROUTE.search(token.text) else Fate.KEEP
        if self._message is Fate.REASONING:
            self._frame(token.end, maxsize, Fate.REASONING)

    def _end_message(self, position: int) -> None:
        if self.edits and self.edits[-1].end == maxsize:
            self.edits[-1].end = position
        self._message = None

    def _frame(self, start: int, end: int, fate: Fate = Fate.DROP) -> None:
        if self._allows(Rule.MARKUP_FRAMING):
            self.edits.append(TextEdit(start, end, fate, Rule.MARKUP_FRAMING))
