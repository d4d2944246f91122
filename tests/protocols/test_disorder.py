"""Events that come twice, too soon or too late, in the protocols whose events have types."""

import copy

import pytest

from testkit.reading import normalize
from toolmend.protocols.messages.document import delta_event
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import DONE, to_stream

HI, LS = Part(["Hi", "."]), Part(['{"command":', '"ls"}'], "bash")
RUNS_LS = [("bash", {"command": "ls"})]
both = pytest.mark.parametrize("protocol", ["messages", "responses"])


def place_of(events, suffix, nth=0):
    return [at for at, event in enumerate(events) if event["type"].endswith(suffix)][nth]


def renumbered(events):
    return [event | {"sequence_number": n} if "sequence_number" in event else event for n, event in enumerate(events)]


@both
def test_any_event_but_a_delta_may_come_twice(protocol):
    events = reply(protocol, [HI, LS])
    for at, event in enumerate(events):
        if not event["type"].endswith(("block_delta", ".delta", "in_progress")):
            run = normalize(renumbered([*events[:at], copy.deepcopy(event), *events[at:]]), protocol)
            assert (run.result.text, run.result.runnable, run.result.finish) == ("Hi.", RUNS_LS, "tool_calls"), at
            assert run.rules & {"event-repeated", "finish-early"}, at


@both
def test_a_call_that_follows_the_ending_never_reaches_the_client(protocol):
    answer, late = reply(protocol, [HI]), reply(protocol, [LS])
    run = normalize([*answer, *late[1:]], protocol)
    assert run.out == to_stream(answer) and "data-after-end" in run.rules


@both
def test_an_unknown_event_that_follows_the_ending_passes(protocol):
    body = to_stream([*reply(protocol, [HI]), {"type": "billing", "cost": 1}])
    assert normalize(body, protocol).out == body


@pytest.mark.parametrize(
    ("protocol", "closers"),
    [("messages", ["block_stop"]), ("responses", ["item.done"]), ("responses", ["arguments.done"])],
)
def test_a_call_that_is_closed_too_soon_gets_its_last_fragment(protocol, closers):
    events = reply(protocol, [LS])
    last_fragment = place_of(events, "block_delta" if protocol == "messages" else ".delta", -1)
    early = [copy.deepcopy(events[place_of(events, closer)]) for closer in closers]
    result = normalize(renumbered([*events[:last_fragment], *early, *events[last_fragment:]]), protocol).result
    assert result.runnable == RUNS_LS


def test_arguments_under_an_unknown_index_go_to_the_only_open_call():
    events = reply("messages", [LS])
    events[place_of(events, "block_delta", -1)]["index"] = 7
    assert normalize(events, "messages").result.runnable == RUNS_LS


def test_text_inside_an_open_call_waits_for_the_call_to_close():
    events = reply("messages", [LS])
    events.insert(place_of(events, "block_delta", -1), delta_event("text_delta", "Hm.") | {"index": 0})
    result = normalize(events, "messages").result
    assert (result.text, result.runnable) == ("Hm.", RUNS_LS)


def test_a_later_stop_reason_does_not_undo_the_token_limit():
    events = reply("messages", [LS])
    limit = copy.deepcopy(events[-2])
    limit["delta"]["stop_reason"] = "max_tokens"
    result = normalize([*events[:-2], limit, *events[-2:]], "messages").result
    assert (result.finish, result.calls) == ("length", [])


def test_a_stop_reason_that_comes_before_the_call_moves_after_it():
    start, *blocks, finish, stop = reply("messages", [LS])
    run = normalize([start, finish, *blocks, stop], "messages")
    assert run.result.runnable == RUNS_LS and "finish-early" in run.rules


@pytest.mark.parametrize(("arguments", "runnable"), [({"command": "ls"}, RUNS_LS), ('{"command":"rm', [])])
def test_a_call_in_the_start_of_the_message_is_checked_like_any_other(arguments, runnable):
    start, *_, finish, stop = reply("messages", [LS])
    start["message"]["content"] = [{"type": "tool_use", "id": "toolu_1", "name": "bash", "input": arguments}]
    result = normalize([start, finish, stop], "messages").result
    assert result.runnable == runnable and bool(result.error) != bool(runnable)


def test_a_start_that_seemed_whole_is_played_out_when_more_follows():
    start, *rest = reply("messages", [HI])
    start["message"]["stop_reason"] = "end_turn"
    assert normalize([start, *rest], "messages").result.text == "Hi."
    assert "no finish" in normalize([start, DONE], "messages").result.error


def test_usage_in_the_spelling_of_chat_is_respelt_and_added_up():
    events = reply("responses", [HI])
    events[-1]["response"]["usage"] = {"prompt_tokens": 3, "completion_tokens": 4}
    usage = normalize(events, "responses").result.usage
    assert (usage["input_tokens"], usage["output_tokens"], usage["total_tokens"]) == (3, 4, 7)


def test_a_closing_copy_with_no_type_gets_that_of_its_item():
    events = reply("responses", [LS])
    events[-2] = events[-2] | {"item": events[-2]["item"] | {"type": ""}}
    assert normalize(events, "responses").out == to_stream(reply("responses", [LS]))
