"""A failed turn is reported before it is written, and a later try can continue it. All inputs are synthetic."""

import json
import random

import pytest

from testkit.faults import spoilt
from testkit.reading import normalize, read
from toolmend import Normalizer
from toolmend.core import FailureReason
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import request_for, to_stream
from toolmend.wire import body as bodies

pytestmark = pytest.mark.parametrize("protocol", PROTOCOLS)

LS = Part(['{"command":', '"ls"}'], "bash")
SAYS, THINKS = Part(["Listing ", "them."]), Part(["Hm."], is_reasoning=True)
CUT_LEAK = Part(["<tool_call>\n<function=bash>\n<parameter=command>\nrm -r bu"])
FAILED = {
    "empty": ([], FailureReason.EMPTY, ""),
    "white space": ([Part(["\n\n"])], FailureReason.EMPTY, ""),
    "only reasoning": ([THINKS], FailureReason.EMPTY, ""),
    "only a think block": ([Part(["<think>Hm.</think>"])], FailureReason.EMPTY, "<think>Hm.</think>"),
    "unreadable": ([SAYS, Part(['{"command":"a "b" c"}'], "bash")], FailureReason.UNREADABLE_CALL, "Listing them."),
    "cut leak": ([SAYS, CUT_LEAK], FailureReason.CUT_CALL, "Listing them."),
    "unknown tool": ([Part(['<tool_call>{"name":"rm","arguments":{}}</tool_call>'])], FailureReason.UNKNOWN_TOOL, ""),
    "bare JSON": ([Part(['{"name":"bash","arguments":{"command":"rm"}}'])], FailureReason.BARE_JSON, ""),
}
OTHER_MODE = {"wrong-mode", "sse-spelling"}  # What a plain reply shows when it is read as a stream.
PARSER_ERROR = "Failed to parse input at pos 3: <function=bash><parameter=command>ls</parameter></function>"


def first_try(protocol, body, **asks):
    normalizer = Normalizer(request_for(protocol) | asks, protocol=protocol, defer=True, bare_json="ask")
    return normalizer, normalizer.feed(body if isinstance(body, bytes) else to_stream(body)) + normalizer.close()


def later_try(first, body):
    later = first.next_try()
    later.feed(body if isinstance(body, bytes) else to_stream(body))
    later.close()
    return later


def error_event(protocol, message):
    event = {"error": message} if protocol == "ollama" else {"type": "error", "error": {"message": message}}
    event |= {"sequence_number": 99} if protocol == "responses" else {}
    return bodies.to_frame(event, PROTOCOLS[protocol].framing).raw


def until_text(protocol):
    events = reply(protocol, [SAYS])
    return to_stream(events[: 1 + next(at for at, event in enumerate(events) if '"them."' in json.dumps(event))])


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("kind", FAILED)
def test_a_later_try_continues_a_failed_turn(protocol, kind, streamed):
    parts, reason, text = FAILED[kind]
    first, out = first_try(protocol, reply(protocol, parts), stream=streamed)
    assert (first.failed_turn.reason, first.failed_turn.text_sent.strip()) == (reason, text) and not first.ended
    later = later_try(first, reply(protocol, [THINKS, LS]))
    assert first.can_continue_with(later)
    out += first.continue_with(later, discarded_tokens=5)
    again = normalize(out, protocol)
    result = again.result
    assert (result.text.strip(), result.runnable, result.finish) == (text, [("bash", {"command": "ls"})], "tool_calls")
    assert result.reasoning.endswith("Hm.") and 12 + 5 + 12 in result.usage.values() and 30 in result.usage.values()
    assert again.rules <= OTHER_MODE and first.called == ["bash"] and first.close() == b""


@pytest.mark.parametrize("kind", [kind for kind in FAILED if kind != "bare JSON"])
def test_giving_up_writes_what_would_have_been_written_at_once(protocol, kind):
    body = to_stream(reply(protocol, FAILED[kind][0])) + (b"" if protocol == "ollama" else b": bye\n\n")
    first, out = first_try(protocol, body)
    assert out + first.give_up() == normalize(body, protocol).out
    assert first.ended


def test_bare_json_that_is_not_confirmed_stays_as_it_came(protocol):
    body = to_stream(reply(protocol, FAILED["bare JSON"][0]))
    first, out = first_try(protocol, body)
    assert not first.can_continue_with(later_try(first, reply(protocol, [SAYS])))
    assert out + first.give_up() == body


def test_text_is_a_valid_ending_and_so_is_nothing_without_tools(protocol):
    assert first_try(protocol, reply(protocol, [SAYS]))[0].ended
    assert first_try(protocol, reply(protocol, []), tools=[])[0].ended


def test_an_answer_continues_only_a_turn_that_had_none(protocol):
    for kind, continues in (("only reasoning", True), ("only a think block", True), ("cut leak", False)):
        first, _ = first_try(protocol, reply(protocol, FAILED[kind][0]))
        assert first.can_continue_with(later_try(first, reply(protocol, [SAYS]))) == continues
        assert not first.can_continue_with(later_try(first, reply(protocol, [CUT_LEAK])))


def test_words_that_the_client_has_are_not_sent_again(protocol):
    first, out = first_try(protocol, until_text(protocol) + error_event(protocol, "XML syntax error on line 1"))
    assert first.failed_turn.reason is FailureReason.PARSER_FAILED
    out += first.continue_with(later_try(first, reply(protocol, [Part(["Listing them. Now."]), LS])))
    assert read(protocol, out).text == "Listing them. Now."


def test_a_cut_at_any_event_is_continued_with_exactly_the_later_calls(protocol):
    continued = 0
    for seed in range(120):
        frames = PROTOCOLS[protocol].framing.split(spoilt(seed, protocol)[1])
        first = Normalizer(request_for(protocol), protocol=protocol, defer=True)
        out = first.feed(b"".join(frame.raw for frame in frames[: random.Random(seed).randrange(len(frames))]))
        first.broke("reset")
        plan, body = spoilt(seed + 1000, protocol)
        if first.failed_turn and first.can_continue_with(later := later_try(first, body)):
            result = read(protocol, out + first.continue_with(later))
            assert (result.runnable, result.error) == (plan.calls, None), seed
            continued += 1
    assert continued > 15


def test_a_live_call_cannot_be_continued(protocol):
    if protocol == "ollama":
        pytest.skip("its calls come whole")
    first, out = first_try(protocol, reply(protocol, [Part(['{"command":"' + "x" * 300, "y"], "bash")]))
    assert first.failed_turn.call_is_live and not first.can_continue_with(later_try(first, reply(protocol, [LS])))
    result = read(protocol, out + first.give_up())
    assert result.error and not result.runnable


@pytest.mark.parametrize("streamed", [True, False])
def test_a_whole_call_in_a_parsers_error_takes_its_place(protocol, streamed):
    request = request_for(protocol) | {"stream": streamed}
    in_stream = normalize(until_text(protocol) + error_event(protocol, PARSER_ERROR), protocol, request).out
    as_status = Normalizer(request, protocol=protocol).read_error(500, json.dumps({"error": PARSER_ERROR}).encode())
    for out in (in_stream, as_status):
        again = normalize(out, protocol)
        assert again.result.runnable == [("bash", {"command": "ls"})] and again.rules <= OTHER_MODE


@pytest.mark.parametrize("message", [PARSER_ERROR[:-30], PARSER_ERROR.replace("Failed to parse input", "Overloaded")])
def test_any_other_error_reaches_the_client(protocol, message):
    result = normalize(until_text(protocol) + error_event(protocol, message), protocol).result
    assert (result.error, result.calls) == (message, [])
    assert Normalizer(request_for(protocol), protocol=protocol).read_error(500, message.encode()) == b""


def test_a_note_leaves_the_request_as_it_was_and_the_roles_alternating(protocol):
    request = request_for(protocol)
    for text in ("", "Listing."):
        noted = PROTOCOLS[protocol].with_note(request, text, "NOTE")
        turns = noted.get("messages") or noted["input"]
        assert "NOTE" in json.dumps(turns[-1]) and turns[-1]["role"] == "user" and request == request_for(protocol)
        assert ("assistant" in [turn["role"] for turn in turns]) == bool(text)


def test_an_empty_turn_is_a_fault_only_where_it_can_be_asked_again(protocol):
    deferred, _ = first_try(protocol, reply(protocol, []))
    assert [str(finding.rule) for finding in deferred.findings] == ["turn-empty"]
    assert normalize(reply(protocol, []), protocol).rules == {"reply-empty"}
