"""The states of a reply, and the only ways between them.

A reply is OPEN until the upstream has said how it ends. Until then, all that the client has is text,
which a second try can follow. The exception is a long call that is sent as it arrives: that cannot be
taken back, so it makes the reply COMMITTED.

When the turn fails, the reply first says so and writes nothing. The caller then decides. It may give
up, which writes the ending that this try has earned: a normal one for a reply that is only empty, or
else an error. From FAILED, but not from FAILED_COMMITTED, it may instead continue the reply with a
later try.

An ENDED reply still reads what follows, such as usage. An ABORTED one has had its error ending, and
reads nothing. After a bug of ours, nothing that the reader or the writer holds can be trusted, so a
reply in PASSTHROUGH forwards events unread, and is aborted at the first that could hold a call.
"""

from enum import Enum, auto


class ReplyState(Enum):
    OPEN = auto()
    COMMITTED = auto()
    FAILED = auto()
    FAILED_COMMITTED = auto()
    ENDED = auto()
    ABORTED = auto()
    PASSTHROUGH = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python, and states are looked up per event.


class Trigger(Enum):
    CALL_GOES_LIVE = auto()
    TURN_FAILS = auto()
    CONTINUED = auto()
    ENDING_WRITTEN = auto()
    ERROR_WRITTEN = auto()
    BUG = auto()


TRANSITIONS = {
    ReplyState.OPEN: {
        Trigger.CALL_GOES_LIVE: ReplyState.COMMITTED,
        Trigger.TURN_FAILS: ReplyState.FAILED,
        Trigger.ENDING_WRITTEN: ReplyState.ENDED,
        Trigger.BUG: ReplyState.PASSTHROUGH,
    },
    ReplyState.COMMITTED: {
        Trigger.TURN_FAILS: ReplyState.FAILED_COMMITTED,
        Trigger.ENDING_WRITTEN: ReplyState.ENDED,
        Trigger.BUG: ReplyState.PASSTHROUGH,
    },
    ReplyState.FAILED: {
        Trigger.CONTINUED: ReplyState.ENDED,
        Trigger.ENDING_WRITTEN: ReplyState.ENDED,
        Trigger.ERROR_WRITTEN: ReplyState.ABORTED,
        Trigger.BUG: ReplyState.PASSTHROUGH,
    },
    ReplyState.FAILED_COMMITTED: {
        Trigger.ERROR_WRITTEN: ReplyState.ABORTED,
        Trigger.BUG: ReplyState.PASSTHROUGH,
    },
    ReplyState.ENDED: {
        Trigger.ERROR_WRITTEN: ReplyState.ABORTED,
        Trigger.BUG: ReplyState.PASSTHROUGH,
    },
    ReplyState.ABORTED: {
        Trigger.BUG: ReplyState.PASSTHROUGH,
    },
    ReplyState.PASSTHROUGH: {
        Trigger.ERROR_WRITTEN: ReplyState.ABORTED,
        Trigger.BUG: ReplyState.PASSTHROUGH,
    },
}

READING = frozenset({ReplyState.OPEN, ReplyState.COMMITTED})
UNDECIDED = frozenset({ReplyState.FAILED, ReplyState.FAILED_COMMITTED})


def after(state: ReplyState, trigger: Trigger) -> ReplyState:
    if trigger not in TRANSITIONS[state]:
        raise RuntimeError(f"a reply that is {state.name} cannot take {trigger.name}")
    return TRANSITIONS[state][trigger]
