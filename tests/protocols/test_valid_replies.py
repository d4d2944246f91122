"""What the protocols' owners send is valid, and what others send loses nothing. All inputs are synthetic."""

import json
from typing import get_args

import pytest
from anthropic.types.beta import BetaStopReason
from openai.types.chat.chat_completion import Choice
from openai.types.responses.response import IncompleteDetails

from testkit.reading import normalize
from toolmend import Rule
from toolmend.protocols import identify
from toolmend.rules import Party
from toolmend.samples.events import Part, calls, chunk, header, reply
from toolmend.samples.sample import DONE, request_for, to_stream

LS = '{"command":"ls"}'
ROLE, HI, STOP = chunk({"role": "assistant"}), chunk({"content": "Hi."}), chunk(finish="stop")
THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}], "signature": "c2ln"}


def blamed(run):
    return {name for name in run.rules if Rule.named(name).value.party is not Party.NOBODY}


def annotation(finish=None):
    verdict = {"index": 0, "finish_reason": finish, "content_filter_results": {}, "content_filter_offsets": {}}
    return {"id": "", "object": "", "created": 0, "model": "", "choices": [verdict], "usage": None}


@pytest.mark.parametrize(
    "events",
    [
        [ROLE, HI, annotation(), HI, STOP, annotation(), DONE],
        [ROLE, HI, annotation("content_filter"), DONE],
        [ROLE, HI, STOP, annotation("content_filter"), DONE],
        [ROLE, calls(header(LS)), chunk(finish="tool_calls"), annotation(), DONE],
        [
            ROLE,
            chunk({"audio": {"id": "audio_1", "transcript": "Hi."}}),
            chunk({"role": "assistant", "content": None, "audio": {"id": "audio_1", "data": "AAAA"}}),
            chunk({"audio": {"expires_at": 1790003600}}),
            DONE,
        ],
    ],
    ids=["annotations", "blocked", "blocked after the finish", "annotation after a call", "audio"],
)
def test_a_valid_chat_stream_is_untouched(events):
    run = normalize(events)
    assert run.out == to_stream(events) and not run.rules


def test_a_call_that_a_late_filter_blocks_does_not_run():
    run = normalize([ROLE, calls(header(LS)), chunk(finish="tool_calls"), annotation("content_filter"), DONE])
    assert b"bash" not in run.out and b'"finish_reason":"tool_calls"' not in run.out


@pytest.mark.parametrize("before", [b"retry: 3000\n\n", b"id: 7\n\n", b"\xef\xbb\xbf", b""])
def test_a_legal_spelling_blames_nobody(before):
    run = normalize(before + to_stream([ROLE, HI, STOP, DONE]).replace(b"data: ", b"data:"))
    assert run.result.text == "Hi." and run.rules and not blamed(run)


def test_an_added_event_is_not_blamed_on_the_upstreams_numbers():
    leak = "<function=bash><parameter=command>ls</parameter></function>"
    assert blamed(normalize(reply("responses", [Part([leak], is_reasoning=True)]), "responses")) == {
        "markup-function-xml"
    }


@pytest.mark.parametrize("reason", get_args(BetaStopReason))
def test_each_of_anthropics_stop_reasons_reaches_the_client(reason):
    events = reply("messages", [Part([LS], "bash")])
    events[-2]["delta"]["stop_reason"] = reason
    run = normalize(events, "messages")
    assert run.normalizer.error is None
    assert (f'"stop_reason":"{reason}"'.encode() in run.out) != (reason in ("end_turn", "stop_sequence"))
    unsafe = ("max_tokens", "model_context_window_exceeded", "refusal", "schema_enforcement_failed")
    assert bool(run.result.runnable) != (reason in unsafe)


@pytest.mark.parametrize("reason", get_args(Choice.model_fields["finish_reason"].annotation))
def test_each_of_openais_finishes_is_known(reason):
    assert normalize([ROLE, calls(header(LS)), chunk(finish=reason), DONE]).normalizer.error is None


@pytest.mark.parametrize("reason", get_args(get_args(IncompleteDetails.model_fields["reason"].annotation)[0]))
def test_a_response_that_stops_between_items_keeps_its_call(reason):
    events = reply("responses", [Part([LS], "bash")])
    events[-1]["type"] = "response.incomplete"
    events[-1]["response"] |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    untouched = normalize(events, "responses").out == to_stream(events)
    assert untouched != (reason in ("max_output_tokens", "content_filter"))


def test_a_call_in_a_message_that_never_stops_does_not_run():
    start = reply("messages", [])[0]
    call = {"type": "tool_use", "id": "a", "name": "bash", "input": {}, "caller": {"type": "code_execution_20250825"}}
    start["message"] |= {"content": [call], "stop_reason": "tool_use"}
    assert b"bash" not in normalize([start], "messages").out


@pytest.mark.parametrize("answer", [{"type": "invoice", "total": 3}, {"text": "a", "score": 1}, [{"id": 1}], [1, 2], 7])
def test_data_in_content_becomes_its_json(answer):
    assert json.loads(normalize([ROLE, chunk({"content": answer}), STOP, DONE]).result.text) == answer


@pytest.mark.parametrize(
    "asks",
    [{"prompt_mode": "reasoning"}, {"tool_choice": "any"}, {"messages": [{"role": "assistant", "content": [THOUGHT]}]}],
)
def test_a_client_that_speaks_in_parts_gets_them(asks):
    events = [ROLE, chunk({"content": [THOUGHT]}), HI, STOP, DONE]
    assert normalize(events, request=request_for("chat") | asks).out == to_stream(events)


@pytest.mark.parametrize("protocol", ["chat", "messages", "responses"])
@pytest.mark.parametrize("body", [b'{"ticket":"7d1c"}', b"accepted", b"[1, 2]"])
def test_a_success_that_is_no_completion_passes(protocol, body):
    run = normalize(body, protocol, request_for(protocol) | {"stream": False}, cuts=[3])
    assert (run.out, run.normalizer.error, run.rules) == (body, None, {"no-completion"})


@pytest.mark.parametrize(
    ("path", "body", "protocol"),
    [
        ("/v1/chat/completions?x=1", {"messages": [{"role": "user", "content": "Hi"}]}, "chat"),
        ("/v1/responses", {"model": "m", "input": "Hi"}, "responses"),
        ("/v1/responses", {"prompt": {"id": "pmpt_1"}}, "responses"),
        ("/models/m:streamRawPredict", {"anthropic_version": "v", "messages": [{"role": "user"}]}, "messages"),
        ("/models/m:rawPredict", {"model": "m", "messages": [{"role": "user"}]}, "chat"),
        ("/models/m:rawPredict", {"instances": [1]}, None),
        ("/v1/messages", {"messages": [{"to": "+15550100", "text": "Hi"}]}, None),
        ("/surveys/4/responses", {"input": "yes", "question": 3}, None),
        ("/cars/responses", {"model": "T", "year": 1908}, None),
        ("/v1/messages", [], None),
    ],
)
def test_only_a_model_request_is_handled(path, body, protocol):
    found = identify(path, json.dumps(body).encode())
    assert (found and found[0].name) == protocol


def test_the_nesting_limit_in_text_is_a_refusal_and_loses_no_text():
    deep = ["Look: <|tool_call>call:bash{command:", "[" * 200, "]" * 200 + "}"]
    run = normalize(reply("chat", [Part(deep)]))
    assert "limit-exceeded" in run.rules and "proxy-error" not in run.rules
    assert run.result.text.startswith(deep[0] + deep[1])
