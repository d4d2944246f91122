"""Decides, for one reply, which text is a call."""

import re
from collections.abc import Callable, Sequence
from operator import attrgetter

from ..context import RequestContext
from ..jsontext import Json
from ..rules import Rule
from .dialects import KEY_VALUE_PAIRS
from .guards import ReplyGuards
from .outcome import FoundCall, Recovered, Span
from .scanner import Scanner

_ENDS_WITH_CLOSER = re.compile(rf"(?:{KEY_VALUE_PAIRS.value_end}|{KEY_VALUE_PAIRS.call_end})\s*+\Z")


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
        self._next_edit = 0
        self._flowing = False  # Nothing is held, and text that holds no marker stays.

    def reasoning(self, text: str) -> None:
        """Read reasoning, which the caller forwards at once and unchanged."""
        if not self.absorb_reasoning(text):
            self._reasoning.feed(text)

    def content(self, text: str) -> Sequence[Span] | None:
        """Read visible text. Returns the spans newly decided, or None if nothing is held and all stays."""
        if self._absorb_content(text):
            return None if self._flowing else self._decided_spans()
        return self._scan(text)

    def lets_pass(self, text: str) -> bool:
        """Read visible text only if `content` would return None for it. Returns whether it did."""
        return self._flowing and self._absorb_content(text)

    def finish(self, *, whole: bool, native: Sequence[tuple[str, Json | None]]) -> Recovered:
        """Decide the rest. `whole` says that the reply finished normally; `native` lists its real calls."""
        content = self._content
        self._catch_up()
        self._reasoning.close()
        content.close()
        guards = ReplyGuards(self._reasoning, content, self._context, self._allows)
        guards.decide(whole=whole, native=native)
        pending = [*content.edits[self._next_edit :], *guards.edits]
        content.edits[self._next_edit :] = sorted(pending, key=attrgetter("start"))
        return Recovered(self._spans(len(content.cursor)), guards.calls, list(guards.refusals.values()))

    def _scan(self, text: str) -> Sequence[Span] | None:
        content = self._content
        self._catch_up()
        if not len(content.cursor):
            if not text:
                return None
            content.carry_on_from(self._reasoning)
            self._reported = content.origin
        was_held = self._reported < len(content.cursor)
        content.feed(text)
        self._flowing = content.held_from is None and self._next_edit == len(content.edits)
        return None if self._flowing and not was_held else self._decided_spans()

    def _decided_spans(self) -> Sequence[Span]:
        held_from = self._content.held_from
        if held_from == self._reported:
            return ()
        return self._spans(len(self._content.cursor) if held_from is None else held_from)

    def _catch_up(self) -> None:
        """Count the text that flowed without a span."""
        if self._flowing:
            self._reported = len(self._content.cursor)

    def _spans(self, end: int) -> Sequence[Span]:
        spans: list[Span] = []
        edits = self._content.edits
        while self._reported < end:
            edit = edits[self._next_edit] if self._next_edit < len(edits) else None
            if edit is None or edit.start > self._reported:
                stop = min(edit.start, end) if edit else end
                spans.append(Span(stop - self._reported))
            elif (stop := max(min(edit.end, end), self._reported)) > self._reported:
                spans.append(Span(stop - self._reported, edit.fate, edit.rule))
            if edit and edit.end <= stop:
                self._next_edit += 1
            self._reported = stop
        return spans


def call_in_name(name: str, context: RequestContext) -> FoundCall | None:
    """The call whose markup a server left inside the name of a native call."""
    if not _ENDS_WITH_CLOSER.search(name):  # Without one, the last value may be cut.
        return None
    scanner = Scanner(context, lambda _: True, is_reasoning=True)
    scanner.feed(f"<tool_call>{name}</tool_call>")
    scanner.close()
    match scanner.blocks:
        case [block] if len(block.calls) == 1 and (block.start, block.end) == (0, len(scanner.cursor)):
            return block.calls[0] if block.calls[0].arguments else None
    return None
