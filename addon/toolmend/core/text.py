"""Holds back the text that may be a call, and applies to it what recovery decides."""

from collections import deque
from collections.abc import Iterable, Sequence

from ..context import RequestContext
from ..jsontext import Json
from ..limits import LimitError
from ..markup import Recovered, Recovery, Span, TextFate
from ..rules import Rule
from .changes import ChangeLog
from .events import Event
from .held import HeldText, merge_last_two
from .queue import HoldReason, OutputQueue, QueueHold


class TextFilter:
    """Recovery decides about stretches of the whole text, and events hold pieces of it. This joins the two."""

    def __init__(self, context: RequestContext, changes: ChangeLog, queue: OutputQueue) -> None:
        self.recovery = Recovery(context, changes.allows)
        self.held: deque[HeldText] = deque()
        self.passed: list[str] = []  # The text that no longer waits, as the client gets it.
        self.moved: list[str] = []  # Text that became reasoning, until a writer takes it.
        self._changes, self._queue = changes, queue
        self._holds: deque[QueueHold] = deque()  # One for each held piece.
        self._is_past_limit = False
        self._decided = 0  # How much of the first held piece has a fate, and what follows from that:
        self._kept: list[str] = []
        self._rules: dict[Rule, None] = {}

    def add(self, event: Event, holder: Json, key: str) -> bool:
        """Read `holder[key]`. Returns whether any visible text can now be sent."""
        try:
            spans = self.recovery.content(holder[key])
        except LimitError:
            self._is_past_limit = True
            raise
        if spans is None:
            self.passed.append(holder[key])
            return True
        self.held.append(HeldText(event, holder, key))
        self._holds.append(self._queue.hold(event, HoldReason.MARKUP))
        return self.apply(spans)

    def merge(self, head: Event, last: Event) -> bool:
        if merged := merge_last_two(self.held, head, last):
            self._holds.pop()
        return merged

    def finish(self, *, whole: bool, native: Sequence[tuple[str, Json | None]]) -> Recovered:
        """Decide the rest. If recovery has stopped at a limit, all that is held stays as it came."""
        if self._is_past_limit:
            return Recovered()
        try:
            recovered = self.recovery.finish(whole=whole, native=native)
        except LimitError:
            self._is_past_limit = True
            raise
        for refusal in recovered.refusals:
            self._changes.note(refusal.rule, refusal.detail)
        return recovered

    def apply(self, spans: Iterable[Span]) -> bool:
        """Give the held text these fates, in order. Returns whether any visible text can now be sent."""
        visible = False
        for span in spans:
            remaining = span.length
            while remaining:
                text = self.held[0].text
                part = text[self._decided : self._decided + remaining]
                self._give_fate(part, span)
                remaining -= len(part)
                if self._decided == len(text):
                    visible |= bool(self._kept)
                    self._release_first()
        return visible

    def text_under(self, spans: Iterable[Span]) -> str:
        """All the text that the client would have, if `spans` were applied."""
        undecided, kept = "".join(piece.text for piece in self.held), [*self.passed, *self._kept]
        at = self._decided
        for span in spans:
            if span.fate is TextFate.KEEP:
                kept.append(undecided[at : at + span.length])
            at += span.length
        return "".join(kept)

    def _give_fate(self, part: str, span: Span) -> None:
        self._decided += len(part)
        if span.fate is TextFate.KEEP:
            self._kept.append(part)
        elif span.rule:
            self._rules[span.rule] = None
        if span.fate is TextFate.REASONING:
            self.moved.append(part)

    def _release_first(self) -> None:
        self.passed.append("".join(self._kept))
        self.held.popleft().rewrite(self.passed[-1], self._rules, self._changes)
        self._queue.release(self._holds.popleft())
        self._decided, self._kept, self._rules = 0, [], {}
