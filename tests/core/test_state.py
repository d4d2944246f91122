import pytest

from toolmend.core.state import TRANSITIONS, ReplyState, Trigger, after


def reachable_from(start):
    seen, pending = set(), [start]
    while pending:
        found = set(TRANSITIONS[pending.pop()].values()) - seen
        seen |= found
        pending += found
    return seen


def test_every_state_can_be_reached_and_can_take_a_bug():
    assert reachable_from(ReplyState.OPEN) == set(ReplyState) - {ReplyState.OPEN}
    assert all(after(state, Trigger.BUG) is ReplyState.PASSTHROUGH for state in ReplyState)


def test_a_live_call_can_never_be_continued():
    assert not any(Trigger.CONTINUED in TRANSITIONS[state] for state in reachable_from(ReplyState.COMMITTED))
    with pytest.raises(RuntimeError, match="FAILED_COMMITTED cannot take CONTINUED"):
        after(ReplyState.FAILED_COMMITTED, Trigger.CONTINUED)
