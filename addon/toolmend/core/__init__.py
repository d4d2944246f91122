"""The state machine that every protocol shares. It knows no wire format and no vendor.

A protocol's reader hands a `ChoiceState` the text and the argument fragments that it finds, each with
the place in the event where it stands. The choice holds the event in the `OutputQueue` until it has
decided, and writes the result back into that place. `ReplyMachine` owns the state and the ending.
"""

from .calls.checked import CheckedCall
from .calls.ids import IdSource
from .calls.received import CallHeader, ReceivedCall
from .changes import ChangeLog
from .choice import ChoiceState
from .codec import ReplyReader, ReplyWriter
from .endings import Ending, Failure, Finish, Label, Outcome, ReplyError
from .events import Event
from .failures import Continuation, FailedTurn, FailureReason
from .finished import FinishedCall, FinishedTurn
from .machine import ReplyMachine
from .queue import HoldReason, OutputQueue, QueueHold
from .state import ReplyState
from .workspace import ReplyPolicy, Workspace

__all__ = [
    "CallHeader",
    "ChangeLog",
    "CheckedCall",
    "ChoiceState",
    "Continuation",
    "Ending",
    "Event",
    "FailedTurn",
    "Failure",
    "FailureReason",
    "Finish",
    "FinishedCall",
    "FinishedTurn",
    "HoldReason",
    "IdSource",
    "Label",
    "Outcome",
    "OutputQueue",
    "QueueHold",
    "ReceivedCall",
    "ReplyError",
    "ReplyMachine",
    "ReplyPolicy",
    "ReplyReader",
    "ReplyState",
    "ReplyWriter",
    "Workspace",
]
