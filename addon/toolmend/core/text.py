"""Holds back the text that may be a call, and applies to it what recovery decides."""

from collections import deque
from collections.abc import Iterable, Sequence

from ..context import RequestContext
from ..jsontext import Json
from ..limits import LimitError
from ..markup import Fate, Recovered, Recovery, Span
from ..rules import Rule
from .events import Event, Ledger, Piece


class Text:
    def __init__(self, context: RequestContext, ledger: Ledger) -> None:
        self.recovery = Recovery(context, ledger.allows)
        self.held: deque[Piece] = deque()
        self.moved: list[str] = []  # Text that became reasoning, until the codec takes it.
        self._ledger = ledger
        self._given_up = False
        self._decided = 0  # How much of the first held piece has a fate, and what follows from that:
        self._kept: list[str] = []
        self._rules: dict[Rule, None] = {}

    def add(self, event: Event, holder: Json, key: str) -> bool:
        """Read `holder[key]`. Returns whether any visible text can now be sent."""
        try:
            spans = self.recovery.content(holder[key])
        except LimitError:
            self._give_up()
            raise
        if spans is None:
            return True
        Piece(self.held, event, holder, key)
        return self.apply(spans) if spans else False

    def finish(self, *, whole: bool, native: Sequence[tuple[str, Json | None]]) -> Recovered:
        if self._given_up:
            return Recovered()
        try:
            recovered = self.recovery.finish(whole=whole, native=native)
        except LimitError:
            self._give_up()
            raise
        for refusal in recovered.refusals:
            self._ledger.note(refusal.rule, refusal.detail)
        return recovered

    def apply(self, spans: Iterable[Span]) -> bool:
        visible = False
        for span in spans:
            remaining = span.length
            while remaining:
                piece = self.held[0]
                part = piece.text[self._decided : self._decided + remaining]
                if span.fate is Fate.KEEP:
                    self._kept.append(part)
                elif span.rule:
                    self._rules[span.rule] = None
                if span.fate is Fate.REASONING:
                    self.moved.append(part)
                remaining -= len(part)
                self._decided += len(part)
                if self._decided == len(piece.text):
                    visible |= bool(self._kept)
                    self._release_first()
        return visible

    def _give_up(self) -> None:
        """Recovery has stopped midway, so all that is held stays as it came."""
        self._given_up = True
        while self.held:
            self.held.popleft().release()

    def _release_first(self) -> None:
        piece = self.held.popleft()
        self._ledger.rewrite(piece, "".join(self._kept), self._rules)
        piece.release()
        self._decided, self._kept, self._rules = 0, [], {}
