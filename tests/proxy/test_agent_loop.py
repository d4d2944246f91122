"""Five turns of a real LangChain agent, against an upstream that insists on getting its reasoning back."""

import json
import threading

import openai
import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langsmith import tracing_context

from testkit import rig
from testkit.rig import JSON
from toolmend.samples.events import calls, chunk, header
from toolmend.samples.sample import DONE, request_for, to_stream


def needed_back(turn):
    details = [{"type": "reasoning.text", "index": 0, "text": f"Step {turn}."}]
    return {"reasoning_content": f"Step {turn}.", "reasoning_details": details}, {
        "google": {"thought_signature": f"sig{turn}"}
    }


def demanding(wire):
    """Like Kimi, it gives every call the same id. The calls of turns 0, 2 and 4 are alike in every way."""
    earlier = [message for message in wire.received.json["messages"] if message["role"] == "assistant"]
    for turn, message in enumerate(earlier):
        fields, signature = needed_back(turn)
        if (
            any(message.get(key) != fields[key] for key in fields)
            or message["tool_calls"][0].get("extra_content") != signature
        ):
            wire.sized(json.dumps({"error": {"message": "reasoning_content is missing"}}).encode(), JSON, 400)
            return
    turn = len(earlier)
    thoughts = [
        {"reasoning_content": text, "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text}]}
        for text in ("Step ", f"{turn}.")
    ]
    events = [chunk({"role": "assistant"}), *map(chunk, thoughts)]
    call = header(
        f'{{ "timeout":1,  "command":"ls {turn % 2}" }}', id="functions.bash:0", extra_content=needed_back(turn)[1]
    )
    ending = (
        [chunk({"content": "Done."}), chunk(finish="stop")] if turn == 5 else [calls(call), chunk(finish="tool_calls")]
    )
    wire.stream(to_stream([*events, *ending, DONE]))


def run_agent(url):
    model = ChatOpenAI(base_url=f"{url}/v1", api_key="unused", model="demo", max_retries=0, streaming=True)
    messages = [HumanMessage("Look around.")]
    with tracing_context(enabled=False):
        while (answer := model.bind_tools(request_for("chat")["tools"]).invoke(messages)).tool_calls:
            messages += [answer, ToolMessage("a.txt", tool_call_id=answer.tool_calls[0]["id"])]
    return len(messages) // 2, answer.text


def test_the_loop_fails_without_the_proxy(upstream):
    upstream.script = demanding
    with pytest.raises(openai.BadRequestError):
        run_agent(upstream.url)


@pytest.mark.parametrize("strict", ["false", "true"])
def test_the_loop_runs_through_the_proxy(upstream, tmp_path, strict):
    upstream.script = demanding
    with rig.start(tmp_path, upstream, "--set", f"toolmend_strict={strict}") as proxy:
        assert run_agent(proxy.url) == (5, "Done.")
    last = proxy.flows()[-1]
    assert "reasoning-dropped" in last.comment and last.metadata["toolmend_verdict"] == "request, repaired"
    assert (b"reasoning" in last.response.content) == (strict == "false")
    assert ("strict-fields" in last.metadata["toolmend_rules"]) == (strict == "true")


def second_turn():
    turns = [
        *request_for("chat")["messages"],
        {"role": "assistant", "tool_calls": [header('{"command": "ls"}')]},
        {"role": "tool", "content": "a"},
    ]
    return json.dumps(request_for("chat") | {"messages": turns}, indent=1).encode()


def demanding_reasoning(wire):
    if b"reasoning_content" in wire.received.body:
        wire.stream(to_stream([chunk({"role": "assistant", "content": "Done."}, "stop"), DONE]))
    else:
        wire.sized(b'{"error":{"message":"reasoning_content is missing"}}', JSON, 400)


def reply_that_thinks(thought):
    events = [chunk({"role": "assistant", "reasoning_content": thought}), calls(header('{"command":"ls"}'))]
    return to_stream([*events, chunk(finish="tool_calls"), DONE])


def forwarded(proxy, upstream, request, **options):
    proxy.post(request, **options).read()
    return upstream.received[-1].body


def test_a_request_that_the_server_accepts_passes_byte_for_byte(proxy, upstream):
    upstream.answer(reply_that_thinks("Mine."))
    proxy.post().read()
    assert forwarded(proxy, upstream, second_turn()) == second_turn()


@pytest.mark.parametrize(
    "difference",
    [
        *(
            {"headers": {name: "other"}}
            for name in ("Authorization", "X-Portkey-Virtual-Key", "Modal-Secret", "X-Token")
        ),
        {"path": "/v1/chat/completions?token=other"},
        {"path": "/v1/chat/completions?tenant=other"},
        {"path": "/other/chat/completions"},
        {"request": second_turn().replace(b'"demo"', b'"other"')},
    ],
)
def test_reasoning_goes_back_only_where_it_came_from(proxy, upstream, difference):
    upstream.answer(reply_that_thinks("Mine."))
    proxy.post().read()
    upstream.script = demanding_reasoning
    assert b"Mine." in forwarded(proxy, upstream, second_turn())
    assert b"Mine." not in forwarded(proxy, upstream, **{"request": second_turn()} | difference)


def test_the_next_turn_may_begin_before_the_last_flow_has_ended(proxy, upstream):
    quick, over, body = {"headers": {"Authorization": "Bearer quick"}}, threading.Event(), reply_that_thinks("Early.")
    upstream.script = lambda wire: (wire.start(), wire.chunks(body), over.wait(rig.PATIENCE), wire.chunks(b""))
    lingering = proxy.post(**quick)
    assert lingering.read(len(body)) == body
    upstream.script = demanding_reasoning
    assert b"Early." in forwarded(proxy, upstream, second_turn(), **quick)
    over.set()
    lingering.read()
