"""Decides, for one reply, which text is a call."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

from ..context import RequestContext
from ..rules import Rule
from . import bare_header
from .edits import TextEdit, spans_between
from .guards import Native, ReplyGuards
from .outcome import Recovered, Span, TextFate
from .scanner import Scanner


class Recovery:
    def __init__(self, context: RequestContext, allows: Callable[[Rule], bool]) -> None:
        """`allows` is asked just before an interpreted rule is applied, and records a refusal itself."""
        self._context = context
        self._allows = allows
        self._reasoning = Scanner(context, allows, is_reasoning=True)
        self._content = Scanner(context, allows)
        self.absorb_reasoning = self._reasoning.cursor.absorb
        self._absorb_content = self._content.cursor.absorb
        self._reported = 0  # The position up to which spans have been returned.
        self._next_framing = 0  # The first edit of the scanner that has not been reported in full.
        self._flowing = False  # Nothing is held, and text that holds no marker stays.
        self._at_line_start = True
        self._header_initials = bare_header.initials(context)

    def reasoning(self, text: str) -> None:
        """Read reasoning, which the caller forwards at once and unchanged."""
        self._reasoning.feed(text)

    def lets_pass(self, text: str) -> bool:
        """Read visible text only if nothing is held and there is nothing to decide. Returns whether it did."""
        if self._at_line_start or "\n" in text:
            return self._lets_new_line_pass(text)
        return self._flowing and self._absorb_content(text)

    def content(self, text: str) -> Sequence[Span] | None:
        """Read visible text. Returns the spans newly decided, or None if nothing is held and all stays."""
        if self.lets_pass(text):
            return None
        content = self._content
        self._catch_up()
        if not len(content.cursor):
            if not text:
                return None
            content.carry_on_from(self._reasoning)
            self._reported = content.origin
        was_held = self._reported < len(content.cursor)
        content.feed(text)
        self._at_line_start = text.endswith("\n") if text else self._at_line_start
        held_from = content.held_from
        self._flowing = held_from is None and self._next_framing == len(content.framing)
        if self._flowing and not was_held:
            return None
        return self._report_up_to(len(content.cursor) if held_from is None else held_from)

    def finish(self, *, whole: bool, native: Native) -> Recovered:
        """Decide the rest. `whole` says that the reply finished normally; `native` lists its real calls."""
        self._catch_up()
        self._reasoning.close()
        self._content.close()
        guards = ReplyGuards(self._reasoning, self._content, self._context, self._allows)
        guards.decide(whole=whole, native=native)
        rest = partial(self._spans_from, self._reported)
        spans = rest(guards.edits)
        is_markerless = any(call.rule is Rule.MARKUP_MARKERLESS for call in guards.calls)
        return Recovered(
            spans,
            guards.calls,
            list(guards.refusals.values()),
            guards.failure,
            spans_if_dropped=rest(guards.removal(Rule.ASKED_AGAIN)) if guards.failure else spans,
            spans_if_kept=rest([]) if guards.calls else spans,
            markerless=is_markerless,
            is_silent=not (guards.failure or is_markerless or self._shows_text(guards.edits)),
        )

    def _lets_new_line_pass(self, text: str) -> bool:
        lines = "\n" + text if self._at_line_start else text
        # Most such text is a line's end, or a word that starts like no tool's name.
        may_wait = ">" in text or lines.rpartition("\n")[2][:1] in self._header_initials
        if not self._flowing or (may_wait and bare_header.at_end_of(lines, self._context)):
            return False
        if not self._absorb_content(text):
            return False
        self._at_line_start = lines[-1] == "\n"
        return True

    def _catch_up(self) -> None:
        """Count the text that flowed without a span."""
        if self._flowing:
            self._reported = len(self._content.cursor)

    def _report_up_to(self, end: int) -> Sequence[Span]:
        if end <= self._reported:
            return ()
        framing = self._content.framing
        pending = (framing[number] for number in range(self._next_framing, len(framing)))
        spans, self._reported = spans_between(self._reported, end, pending), end
        while self._next_framing < len(framing) and framing[self._next_framing].end <= end:
            self._next_framing += 1
        return spans

    def _spans_from(self, start: int, edits: Sequence[TextEdit]) -> Sequence[Span]:
        in_order = sorted([*self._content.framing, *edits], key=attrgetter("start"))
        return spans_between(start, len(self._content.cursor), in_order)

    def _shows_text(self, edits: Sequence[TextEdit]) -> bool:
        start = self._content.answer_start
        for span in self._spans_from(start, edits):
            if span.fate is TextFate.KEEP and self._content.cursor.between(start, start + span.length).strip():
                return True
            start += span.length
        return False
