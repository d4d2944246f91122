import json

import pytest

from testkit.reading import normalize
from toolmend import Normalizer
from toolmend.core import FailureReason
from toolmend.protocols import parser_failure
from toolmend.samples.events import Part, chunk, reply
from toolmend.samples.sample import DONE, request_for, to_stream

ROLE = chunk({"role": "assistant"})


@pytest.mark.parametrize(
    ("status", "error", "is_parsers"),
    [
        (400, {"error": {"message": "No.", "code": "tool_use_failed"}}, True),
        (500, {"error": "error parsing tool call: raw='{', err=unexpected end"}, True),
        (500, {"error": "EOF"}, True),
        (400, [{"error": {"message": "MALFORMED_FUNCTION_CALL"}}], True),
        (502, {"error": {"metadata": {"raw": json.dumps({"error": {"code": "tool_use_failed"}})}}}, True),
        (500, {"error": {"message": "Failed to parse tool call arguments as JSON"}}, False),
        (400, {"error": "invalid tool call arguments"}, False),
        (429, {"error": "XML syntax error"}, False),
    ],
)
def test_a_parsers_error_is_told_from_others(status, error, is_parsers):
    assert bool(parser_failure(status, json.dumps(error).encode())) == is_parsers


@pytest.mark.parametrize(
    "ending",
    [[chunk({"content": ""}, model="")], [chunk(finish="function_call_filter: MALFORMED_FUNCTION_CALL"), DONE]],
    ids=["Ollama's blank chunk", "Gemini's finish"],
)
def test_a_parser_may_fail_with_no_error_event(ending):
    normalizer = Normalizer(request_for("chat"), defer=True)
    normalizer.feed(to_stream([ROLE, chunk({"content": "Listing."}), *ending]))
    normalizer.close()
    assert normalizer.failed_turn.reason is FailureReason.PARSER_FAILED


@pytest.mark.parametrize("protocol", ["chat", "messages", "responses"])
def test_an_upstreams_error_keeps_its_type_in_a_plain_reply(protocol):
    error = {"type": "error", "error": {"type": "overloaded_error", "code": "busy", "message": "Later."}}
    run = normalize(json.dumps(error).encode(), protocol, request_for(protocol) | {"stream": False})
    assert json.loads(run.out)["error"] == error["error"]


@pytest.mark.parametrize("asks", [{"store": True}, {"previous_response_id": "resp_0"}, {"conversation": "conv_1"}])
def test_a_turn_that_the_server_keeps_is_not_repeatable(asks):
    normalizer = Normalizer(request_for("responses") | asks, protocol="responses", defer=True)
    normalizer.feed(to_stream(reply("responses", [Part(["Hm."], is_reasoning=True)])))
    assert not normalizer.failed_turn.repeatable
