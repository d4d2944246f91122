"""What the reader, the writer and the choices of one reply share."""

from collections.abc import Callable
from dataclasses import dataclass

from ..context import RequestContext
from .calls.ids import IdSource
from .changes import ChangeLog
from .intake import Intake
from .queue import OutputQueue


@dataclass(frozen=True)
class ReplyPolicy:
    """Where protocols and options differ."""

    live: bool = True  # A long call may be sent as it arrives.
    strict: bool = False  # All that the protocol's own schema lacks is stripped.
    blank_is_valid: bool = False  # "No arguments" is spelled as no text at all.
    replaces_reused_ids: bool = True  # The id of a call in an earlier turn is not used again.
    needs_ids: bool = True  # Clients cannot use a call that has none.
    expects_output: bool = True  # False if the request invites an empty reply.
    defers: bool = False  # The ending of a failed turn waits for the caller's decision.
    doubts_bare_json: bool = False  # A call with no marker makes a failed turn.


class Workspace:
    def __init__(
        self, context: RequestContext, changes: ChangeLog, policy: ReplyPolicy, seed: Callable[[], bytes]
    ) -> None:
        self.context, self.changes, self.policy = context, changes, policy
        self.queue = OutputQueue()
        self.intake = Intake()
        self.ids = IdSource(
            seed, context, changes, replace_reused=policy.replaces_reused_ids, required=policy.needs_ids
        )
        self.from_document = False  # The events were made from a plain reply.
