"""One tool call, from its first fragment until it is released."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..context import Tool
from ..rules import Rule
from .events import Ledger, Piece
from .progress import Progress


@dataclass(eq=False)
class Call:
    id: str = ""
    name: str = ""
    namespace: str = ""
    freeform: bool = False  # Its input is raw text, not JSON.

    # What the upstream said
    from_code: bool = False  # A program on the server made it, not the model.
    fragments: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)  # Whole statements of the arguments, oldest first.
    progress: Progress = field(default_factory=Progress)
    id_repeats: bool = False  # Then another id means another call.
    id_varies: bool = False
    header_repeats: bool = False  # Its name came again after its arguments had closed.
    cut: bool = False  # It is known to be incomplete, whatever its arguments look like.

    # What the client gets
    tool: Tool | None = None
    arguments: str = ""
    source: str = ""  # The upstream's statement that they were read from.
    held: deque[Piece] = field(default_factory=deque)
    held_size: int = 0
    sent: list[str] = field(default_factory=list)
    live: bool = False
    made: bool = False  # No upstream event can carry it, so the codec writes it whole.
    rules: list[Rule] = field(default_factory=list)  # Why its arguments changed, or why it was made.
    id_rule: Rule | None = None
    name_rule: Rule | None = None

    @property
    def all_rules(self) -> list[Rule]:
        return [*self.rules, *filter(None, (self.id_rule, self.name_rule))]

    @property
    def looks_whole(self) -> bool:
        return self.progress.closed or any(self.copies)

    def let_pass(self, text: str) -> bool:
        """Take a fragment if it can be sent at once and as it is. Returns whether it can."""
        if not (self.live and not self.held and self.progress.lengthen(text)):
            return False
        self.fragments.append(text)
        self.sent.append(text)
        return True

    def release_held(self) -> None:
        while self.held:
            piece = self.held.popleft()
            self.sent.append(piece.text)
            piece.release()

    def spread_arguments(self, ledger: Ledger, *, in_one: bool) -> str:
        """Rewrite as few held fragments as it takes to spell the final arguments. Returns what none can carry."""
        rest = self.arguments[sum(map(len, self.sent)) :]
        pieces = list(self.held)
        if not pieces:
            return rest
        first = last = start = 0
        if not in_one:
            first, start = _agreeing((piece.text for piece in pieces[:-1]), rest)
            backwards = (piece.text[::-1] for piece in reversed(pieces[first + 1 :]))
            last, length = _agreeing(backwards, rest[start:][::-1])
            rest = rest[start : len(rest) - length]
        for piece in pieces[first : len(pieces) - last]:
            ledger.rewrite(piece, rest, self.rules)
            rest = ""
        return ""


def _agreeing(texts: Iterable[str], whole: str) -> tuple[int, int]:
    """How many of `texts` spell the start of `whole`, and how long they are."""
    count = length = 0
    for text in texts:
        if not whole.startswith(text, length):
            break
        count, length = count + 1, length + len(text)
    return count, length
