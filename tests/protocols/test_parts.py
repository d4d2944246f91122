"""Messages and Responses shapes that the generated replies and the recorded cases do not reach."""

import json

import pytest

from testkit.reading import normalize
from toolmend.protocols import PROTOCOLS
from toolmend.protocols.messages.document import delta_event
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import SCHEMAS, request_for, to_stream

LS = '{"command":"ls"}'
LEAK = '<tool_call>{"name":"bash","arguments":{"command":"ls"}}</tool_call>'
both = pytest.mark.parametrize("protocol", ["messages", "responses"])


def kinds_in(protocol, body):
    document = json.loads(normalize(body, protocol, request_for(protocol) | {"stream": False}).out)
    return [part["type"] for part in document.get("content") or document["output"]]


@both
def test_text_that_held_only_markup_leaves_no_empty_part(protocol):
    assert len(kinds_in(protocol, reply(protocol, [Part(["\n\n", LEAK])]))) == 1
    assert len(kinds_in(protocol, reply(protocol, [Part(["Now.", LEAK])]))) == 2


@both
def test_reasoning_is_never_edited(protocol):
    result = normalize(reply(protocol, [Part(["Hm.", LEAK], is_reasoning=True)]), protocol).result
    assert (result.reasoning, result.runnable) == ("Hm." + LEAK, [("bash", {"command": "ls"})])


@both
def test_an_analysis_channel_becomes_a_reasoning_part_ahead_of_the_text(protocol):
    text = "<|channel|>analysis<|message|>Greet.<|end|><|start|>assistant<|channel|>final<|message|>Hi."
    events = reply(protocol, [Part(list(text))])
    result = normalize(events, protocol).result
    assert (result.reasoning, result.text) == ("Greet.", "Hi.")
    assert kinds_in(protocol, events) in (["thinking", "text"], ["reasoning", "message"])


@both
def test_a_cut_call_is_put_down_to_the_limit_only_if_usage_shows_it(protocol):
    events = reply(protocol, [Part(['{"command":"rm'], "bash")])
    limited = normalize(events, protocol, request_for(protocol) | {"max_tokens": 12, "max_output_tokens": 12}).result
    assert (limited.finish, limited.calls) == ("length", [])
    assert normalize(events, protocol).result.error


@both
def test_the_upstreams_error_passes_and_the_held_call_does_not(protocol):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}, "sequence_number": 99}
    run = normalize([*reply(protocol, [Part(["Hi."]), Part([LS], "bash")])[:-2], error], protocol)
    assert to_stream([error]) in run.out
    assert (run.result.error, run.result.text, run.result.calls) == ("Busy", "Hi.", [])


@both
def test_a_retry_is_not_spliced_on(protocol):
    first, second = (reply(protocol, [Part([text])]) for text in ("One", "Two"))
    result = normalize([*first[:-3], *second], protocol).result
    assert result.error and result.text == "One"


def test_a_call_made_from_code_keeps_its_input_in_the_start():
    events = reply("messages", [Part([], "bash")])
    events[1]["content_block"] |= {"input": {"command": "ls"}, "caller": {"type": "code_execution"}}
    assert normalize(events, "messages").out == to_stream(events)


def test_no_text_at_all_is_a_valid_way_to_give_no_arguments_in_messages():
    events = reply("messages", [Part([""], "git_status")])
    assert normalize(events, "messages").out == to_stream(events)


def test_arguments_with_no_call_are_an_error():
    events = reply("messages", [Part(["Hi."])])
    assert normalize([*events[:-2], delta_event("input_json_delta", LS, 5), *events[-2:]], "messages").result.error


def test_a_plain_message_with_string_input_is_repaired():
    message = PROTOCOLS["messages"].assemble(reply("messages", [Part([LS], "bash")]))
    spoilt = message | {"content": [message["content"][0] | {"input": LS}], "stop_reason": "end_turn"}
    assert (
        json.loads(normalize(json.dumps(spoilt).encode(), "messages", request_for("messages") | {"stream": False}).out)
        == message
    )


@pytest.mark.parametrize(
    ("name", "mended"), [("files__bash", True), ("filesbash", True), ("bash", True), ("other.bash", False)]
)
def test_a_namespace_is_restored_only_on_a_unique_match(name, mended):
    tools = [
        {
            "type": "namespace",
            "name": "files",
            "tools": [{"type": "function", "name": "bash", "parameters": SCHEMAS["bash"]}],
        }
    ]
    run = normalize(reply("responses", [Part([LS], name)]), "responses", request_for("responses") | {"tools": tools})
    assert run.out.count(b'"namespace":"files"') == (3 if mended else 0)
    assert run.result.calls[0]["name"] == ("bash" if mended else name)


def test_a_leaked_call_to_a_custom_tool_becomes_a_custom_call():
    request = request_for("responses") | {"tools": [{"type": "custom", "name": "bash"}]}
    assert normalize(reply("responses", [Part([LEAK])]), "responses", request).result.runnable == [("bash", "ls")]


def test_encrypted_content_keeps_the_id_that_it_came_with():
    events = reply("responses", [Part(["Hm."], is_reasoning=True)])
    for item in (events[-2]["item"], events[-1]["response"]["output"][0]):
        item |= {"id": "sealed", "encrypted_content": "x"}
    assert normalize(events, "responses").out == to_stream(events)


def test_a_whole_copy_saves_a_call_whose_other_copies_are_cut():
    events = reply("responses", [Part([LS[:9]], "bash")])
    events[-1]["response"]["output"][0]["arguments"] = LS
    assert normalize(events, "responses").result.runnable == [("bash", {"command": "ls"})]


def test_a_queued_response_passes():
    body = b'{"id": "r", "object": "response", "status": "queued", "output": []}'
    assert normalize(body, "responses", request_for("responses") | {"stream": False}).out == body
