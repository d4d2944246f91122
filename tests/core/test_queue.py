import pytest

from toolmend.core import Event, HoldReason, OutputQueue, ReceivedCall


def sent(queue):
    numbers = []
    queue.drain(lambda event: None, lambda event, run: numbers.append(event.number))
    return numbers


def queue_of(count):
    queue, events = OutputQueue(), [Event(number, {}, b"raw") for number in range(count)]
    queue.send(*events)
    return queue, events


def test_events_leave_in_order_once_nothing_holds_them():
    queue, events = queue_of(3)
    holds = [queue.hold(events[1], reason) for reason in (HoldReason.MARKUP, HoldReason.FINISH)]
    assert sent(queue) == [0]
    queue.release(holds[0])
    assert sent(queue) == []
    queue.release(holds[1])
    assert sent(queue) == [1, 2]


@pytest.mark.parametrize(("reason", "live"), [(HoldReason.CALL_PART, False), (HoldReason.CALL_END, True)])
def test_nothing_but_the_ending_releases_a_call(reason, live):
    queue, [event] = queue_of(1)
    with pytest.raises(RuntimeError):
        queue.release(queue.hold(event, reason, ReceivedCall(live=live)))
    assert sent(queue) == []


def test_a_live_call_leaves_up_to_the_event_that_completes_it():
    (queue, events), call = queue_of(3), ReceivedCall(live=True)
    for event, reason in zip(events, [HoldReason.CALL_PART] * 2 + [HoldReason.CALL_END], strict=True):
        queue.hold(event, reason, call)
    queue.release_live(call)
    assert sent(queue) == [0, 1]


def test_the_ending_bars_the_events_of_a_call_that_has_not_passed_even_if_a_writer_forgets():
    (queue, events), passed, failed = queue_of(4), ReceivedCall(), ReceivedCall()
    for event, call in zip(events, [passed, failed, failed, None], strict=True):
        queue.hold(event, HoldReason.CALL_END, call)
    queue.untie(events[2], failed)
    queue.end({passed})
    assert sent(queue) == [0, 2]


def test_only_the_wait_for_usage_outlasts_the_ending():
    queue, events = queue_of(2)
    queue.hold(events[0], HoldReason.FINISH)
    queue.hold(events[1], HoldReason.USAGE)
    queue.end(())
    assert sent(queue) == [0]
    queue.close()
    assert sent(queue) == [1]
