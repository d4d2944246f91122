"""A tool call as the upstream sends it."""

from collections import deque
from dataclasses import dataclass, field

from ...rules import Rule
from ..held import HeldText
from .prefix import ArgumentPrefix


@dataclass(frozen=True)
class CallHeader:
    """The id and the name that the client gets, and why they differ from the upstream's, if they do."""

    id: str
    name: str
    namespace: str = ""
    id_rule: Rule | None = None
    name_rule: Rule | None = None
    detail: str = ""  # The old and the new name.


@dataclass(eq=False)
class ReceivedCall:
    # A reader, or the router, fills these in.
    id: str = ""
    name: str = ""
    namespace: str = ""
    freeform: bool = False  # Its input is raw text, not JSON.
    from_code: bool = False  # A program on the server made it, not the model.
    copies: list[str] = field(default_factory=list)  # Whole statements of the arguments, oldest first.
    cut: bool = False  # It is known to be incomplete, whatever its arguments look like.
    name_was_split: bool = False
    header_repeats: bool = False  # Its name came again after its arguments had closed.

    # Only `CallSender` writes these.
    fragments: list[str] = field(default_factory=list)
    size: int = 0  # Of the fragments that had to wait.
    prefix: ArgumentPrefix = field(default_factory=ArgumentPrefix)
    held: deque[HeldText] = field(default_factory=deque)
    sent: list[str] = field(default_factory=list)
    header: CallHeader | None = None  # Set once it may leave.
    live: bool = False

    @property
    def looks_whole(self) -> bool:
        return self.prefix.closed or any(self.copies)

    def let_pass(self, text: str) -> bool:
        """Take a fragment if it can be sent at once and as it is. Returns whether it can."""
        if not (self.live and not self.held and self.prefix.lengthen(text)):
            return False
        self.fragments.append(text)
        self.sent.append(text)
        return True
