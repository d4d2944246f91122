"""Replies in which a plausible reading would run the wrong call, or lose a right one."""

import json

import pytest

from testkit.reading import normalize, read
from toolmend import Normalizer
from toolmend.samples.events import Part, calls, chunk, fragment, header, reply
from toolmend.samples.sample import DONE, SCHEMAS, request_for, to_stream

LS, PWD = '{"command":"ls"}', '{"command":"pwd"}'
RUNS_LS, RUNS_PWD = ("bash", {"command": "ls"}), ("bash", {"command": "pwd"})
ROLE, CALLED = chunk({"role": "assistant"}), chunk(finish="tool_calls")
TOOLS = request_for("chat", SCHEMAS | {"write": {}})


def named(name, arguments=""):
    return {"index": 0, "function": {"name": name, "arguments": arguments}}


def whole_message(**message):
    return chunk(choices=[{"index": 0, "message": message, "finish_reason": None}])


REFUSED = {
    "an inner quote before a brace": [calls(header('{"command":"x = "}"}'))],
    "an error in the choice": [
        calls(header(LS)),
        chunk(choices=[{"index": 0, "delta": {}, "error": {"message": "x"}}]),
    ],
    "an error marker": [calls(header(LS)), b"data: [ERROR]\n\n"],
    "an error as detail": [calls(header(LS)), {"detail": "boom"}],
    "an event that lost its head": [calls(header(LS[:-2])), b'data: : "/x"}}]}}]}\n\n', calls(fragment('"}'))],
    "a delta that is a string": [calls(header(LS[:-2])), chunk('{"tool_calls":[]}'), calls(fragment('"}'))],
    "entries that are a string": [calls(header(LS[:-2])), chunk({"tool_calls": "[{}]"}), calls(fragment('"}'))],
    "more name after going live": [calls(header('{"a":"' + "x" * 300, "write")), calls(named("_file", '"}'))],
    "a cut call before another in its slot": [calls(header('{"command":')), calls(header(PWD, id="b"))],
}
REPAIRED = {
    "null arguments in the header": ([calls(header(None)), calls(fragment(LS))], [RUNS_LS]),
    "a named ping": ([calls(header(LS[:4])), b"event: ping\ndata: 10:00:01Z\n\n", calls(fragment(LS[4:]))], [RUNS_LS]),
    "pretty snapshots": ([calls(header('{\n "command": "l')), calls(fragment('{\n "command": "ls"\n}'))], [RUNS_LS]),
    "arguments only in the message": ([calls(header()), whole_message(tool_calls=[header(LS)])], [RUNS_LS]),
    "more name after the arguments": ([calls(header("{}", "git")), calls(named("_status"))], [("git_status", {})]),
    "two headers, then fragments by id": (
        [*(calls(header(id=name)) for name in "ab"), calls(fragment(LS, id="a")), calls(fragment(PWD, id="b"))],
        [RUNS_LS, RUNS_PWD],
    ),
    "a new id on every fragment": (
        [calls(header(text, id=f"c{n}")) for n, text in enumerate((LS[:4], LS[4:], ""))],
        [RUNS_LS],
    ),
    "an empty call resent": (
        [calls(header(text, "git_status", index=n)) for n, text in enumerate(("{}", "{ }"))],
        [("git_status", {})],
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_chat_call_is_refused(name):
    result = normalize([ROLE, *REFUSED[name], DONE], request=TOOLS).result
    assert result.error and not result.runnable


@pytest.mark.parametrize("name", REPAIRED)
def test_a_chat_call_is_repaired(name):
    events, wanted = REPAIRED[name]
    assert normalize([ROLE, *events, CALLED, DONE], request=TOOLS).result.runnable == wanted


def test_a_nameless_call_in_a_plain_reply_is_not_joined_to_the_one_before():
    document = whole_message(role="assistant", tool_calls=[header(""), {"function": {"arguments": LS}}])
    assert normalize(json.dumps(document).encode(), request=TOOLS | {"stream": False}).normalizer.error


def test_a_signature_that_only_a_resent_call_has_is_kept():
    resent = header(LS, index=1, extra_content={"google": {"thought_signature": "sealed"}})
    run = normalize([ROLE, calls(header(LS)), calls(resent), CALLED, DONE])
    assert run.result.runnable == [RUNS_LS] and b"sealed" in run.out


def test_messages_sent_in_place_of_deltas_are_joined():
    events = [ROLE, whole_message(content="Hel"), whole_message(content="lo"), chunk(finish="stop"), DONE]
    assert normalize(events).result.text == "Hello"


@pytest.mark.parametrize(("deltas", "wanted"), [([LS], [RUNS_LS]), ([LS[:-3]], [])])
def test_deltas_win_over_the_input_in_a_blocks_start(deltas, wanted):
    events = reply("messages", [Part(deltas, "bash")])
    events[1]["content_block"]["input"] = {"command": "pwd"}
    assert normalize(events, "messages").result.runnable == wanted


def test_a_call_that_starts_after_the_stop_reason_needs_a_message_stop():
    text, call = reply("messages", [Part(["Hi."])]), reply("messages", [Part([]), Part([], "git_status")])[3]
    assert normalize([*text[:-1], call], "messages").result.error


def test_a_header_with_no_arguments_at_the_token_limit_is_cut():
    request = request_for("messages") | {"max_tokens": 12}
    result = normalize(reply("messages", [Part([], "bash")]), "messages", request).result
    assert (result.finish, result.calls) == ("length", [])


@pytest.mark.parametrize("protocol", ["messages", "responses"])
def test_unfinished_text_passes_as_it_came(protocol):
    body = to_stream(reply(protocol, [Part(["Hi <tool"])])[:4])
    run = normalize(body, protocol)
    assert (run.out, run.rules - {"markup-mentioned", "markup-cut-short"}) == (body, {"truncated-reply"})
    assert normalize(body, protocol, request_for(protocol) | {"stream": False}).normalizer.error


def test_an_item_that_is_only_done_is_not_taken_for_one_that_never_is():
    created, added, delta, *_, second_done, completed = reply("responses", [Part([LS], "bash"), Part([PWD], "bash")])
    assert normalize([created, added, delta, second_done, completed], "responses").result.runnable == [
        RUNS_LS,
        RUNS_PWD,
    ]


def test_free_text_that_was_never_stated_whole_is_cut():
    created, *_, completed = reply("responses", [])
    item = {"type": "custom_tool_call", "id": "i", "call_id": "c", "name": "bash", "input": ""}
    added = {"type": "response.output_item.added", "output_index": 0, "item": item}
    delta = {"type": "response.custom_tool_call_input.delta", "item_id": "i", "output_index": 0, "delta": "*** Del"}
    assert normalize([created, added, delta, completed], "responses").result.error


def test_a_built_in_call_waits_for_the_finish_and_is_unchanged():
    created, completed = reply("responses", [])
    item = {"type": "local_shell_call", "id": "i", "call_id": "c", "action": {"command": ["ls"]}}
    steps = [{"type": f"response.output_item.{step}", "output_index": 0, "item": item} for step in ("added", "done")]
    completed["response"]["output"] = [item]
    events = [event | {"sequence_number": number} for number, event in enumerate([created, *steps, completed])]
    assert b"output_item.done" not in Normalizer(request_for("responses"), protocol="responses").feed(
        to_stream(events[:-1])
    )
    assert b"output_item.done" not in normalize(events[:-1], "responses").out
    assert normalize(events, "responses").out == to_stream(events)


def test_arguments_stated_once_are_enough_before_a_done_marker():
    created, added, _, stated, *_ = reply("responses", [Part([LS], "bash")])
    assert read("responses", normalize([created, added, stated, DONE], "responses").out).runnable == [RUNS_LS]


def test_a_plain_response_keeps_an_empty_message():
    body = json.dumps(reply("responses", [Part([""])])[-1]["response"]).encode()
    assert normalize(body, "responses", request_for("responses") | {"stream": False}).out == body
