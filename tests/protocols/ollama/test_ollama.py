"""What is particular to Ollama's lines. The promises and the cases cover the rest. All inputs are synthetic."""

import json

import pytest

from testkit.reading import normalize
from toolmend.protocols import identify
from toolmend.samples.events import Part, line, reply
from toolmend.samples.sample import request_for, to_stream

LAST = reply("ollama", [])[-1]
LS = {"function": {"name": "bash", "arguments": {"command": "ls"}}}


def run(lines, **asks):
    return normalize(lines, "ollama", request_for("ollama") | asks)


def test_it_streams_unless_told_not_to():
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    assert identify("/api/chat", json.dumps(request).encode())[1].streamed
    assert identify("/api/chat", json.dumps({"messages": request["messages"]}).encode()) is None


@pytest.mark.parametrize(
    "lines",
    [
        [LAST | {"message": line({"tool_calls": [LS, LS]})["message"]}],
        [line({"tool_calls": [LS]}), {key: value for key, value in LAST.items() if key != "done_reason"}],
        [LAST | {"done_reason": "load"}],
    ],
    ids=["calls with no ids in the last line", "no reason", "a model was loaded"],
)
def test_what_old_servers_send_is_valid(lines):
    assert (run(lines).out, run(lines).rules) == (to_stream(lines), set())


@pytest.mark.parametrize("arguments", ['{"command":"ls"}', {"Command": "ls"}, {"command": "ls", "timeout": None}])
def test_arguments_reach_the_client_as_an_object_that_fits(arguments):
    result = run([line({"tool_calls": [{"function": {"name": "Bash", "arguments": arguments}}]}), LAST]).result
    assert result.runnable == [("bash", {"command": "ls"})]


@pytest.mark.parametrize(
    "ending", [[], [LAST | {"done_reason": "length"}], [b'{"error":"lost"}\n'], [b'{"mess\n', LAST]]
)
def test_no_call_runs_unless_the_reply_finishes(ending):
    result = run([line({"content": "Listing.", "tool_calls": [LS]}), *ending]).result
    assert (result.text, result.calls) == ("Listing.", []) and (result.error or result.finish == "length")


def test_a_leak_that_used_all_its_tokens_is_cut():
    leak = Part(["<function=bash><parameter=command>ls</parameter></function>"])
    result = run(reply("ollama", [leak]), options={"num_predict": 12}).result
    assert (result.calls, result.finish) == ([], "length")
    assert run(reply("ollama", [leak]), options={"num_predict": -1}).result.runnable


def test_each_mode_is_answered_as_it_was_asked():
    stream = to_stream(reply("ollama", [Part(["a", "b"]), Part(['{"command":"ls"}'], "bash")]))
    document = json.loads(run(stream, stream=False).out)
    assert document["message"]["content"] == "ab" and len(document["message"]["tool_calls"]) == 1
    assert run(json.dumps(document, indent=2).encode()).result.runnable == [("bash", {"command": "ls"})]


def test_a_rendered_prompt_is_no_failed_reply():
    body = json.dumps(line() | {"_debug_info": {"rendered_template": "<|im_start|>user"}}).encode()
    assert normalize(body, "ollama", request_for("ollama") | {"stream": False}).out == body
