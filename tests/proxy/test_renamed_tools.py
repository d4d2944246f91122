"""A tool that a request fix renamed, retyped or made up, through a real mitmdump."""

import json

import openai
import pytest

from testkit import rig
from testkit.conversations import ALL, Call, Result, request, tool, user
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import to_stream

LONG = "mcp__" + "allotment_" * 8 + "run"
PATCH = '*** Begin Patch\n+say "hi"\n' + "+more\n" * 400 + "*** End Patch"
FORMS = ["native", "json", "xml"]


def serve(upstream, protocol, error, accepts, form, arguments):
    """Refuse a request until its tools are accepted. Then call the first, under the name that it was offered by."""

    def script(wire):
        tools = wire.received.json.get("tools")
        if not accepts(tools):
            wire.sized(json.dumps({"error": {"message": error}}).encode(), rig.JSON, 400)
            return
        name = tools[0].get("function", tools[0])["name"]
        parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
        text = {
            "native": json.dumps(arguments),
            "json": f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>",
            "xml": f"<tool_call>\n<function={name}>\n{parameters}</function>\n</tool_call>",
        }[form]
        pieces = [text[at : at + 20] for at in range(0, len(text), 20)]
        events = reply(protocol, [Part(["Now.\n"]), Part(pieces, name if form == "native" else "")])
        wire.stream(to_stream(events), headers={"Content-Type": PROTOCOLS[protocol].framing.content_type})

    upstream.script = script


def items_for(proxy, upstream, offered, form, arguments):
    """Each copy of the call that the official client sees."""
    serve(
        upstream,
        "responses",
        "'type' of tool must be 'function'",
        lambda t: t[0]["type"] == "function",
        form,
        arguments,
    )
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=rig.KEY, max_retries=0) as client:
        events = [
            event.to_dict() for event in client.responses.create(model="m", input="Go.", tools=[offered], stream=True)
        ]
    items = [event["item"] for event in events if "item" in event] + events[-1]["response"]["output"]
    assert "notes__" not in json.dumps(events)
    return [item for item in items if item["type"] != "message"]


@pytest.mark.parametrize("form", FORMS)
def test_a_flattened_tool_gets_its_namespace_back(proxy, upstream, form):
    arguments, offered = {"command": PATCH}, {"type": "namespace", "name": "notes", "tools": [tool("responses")]}
    items = items_for(proxy, upstream, offered, form, arguments)
    assert [(item["type"], item["namespace"], item["name"]) for item in items] == [
        ("function_call", "notes", "bash")
    ] * 3
    assert [json.loads(item["arguments"]) for item in items[1:]] == [arguments] * 2


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("namespace", [None, "notes"])
def test_a_free_text_tool_gets_its_type_back(proxy, upstream, form, namespace):
    custom = {"type": "custom", "name": "apply_patch"}
    offered = {"type": "namespace", "name": namespace, "tools": [custom]} if namespace else custom
    items = items_for(proxy, upstream, offered, form, {"input": PATCH})
    expected = ("custom_tool_call", namespace, "apply_patch")
    assert [(item["type"], item.get("namespace"), item["name"]) for item in items] == [expected] * 3
    assert [item["input"] for item in items[1:]] == [PATCH] * 2


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("protocol", ALL)
def test_a_long_name_comes_back(proxy, upstream, protocol, stream, form):
    error, arguments = "The length of the tool name cannot exceed 64.", {"command": PATCH}
    serve(upstream, protocol, error, lambda tools: LONG not in str(tools), form, arguments)
    body = proxy.post(request(protocol, tools=[tool(protocol, LONG)], stream=stream), protocol).read()
    (call,) = PROTOCOLS[protocol].read_reply(body).calls
    assert (call.name, json.loads(call.arguments)) == (LONG, arguments)
    assert body.count(b"mcp__") == body.count(LONG.encode())


@pytest.mark.parametrize("protocol", ALL)
def test_a_call_to_a_stub_never_reaches_the_client(proxy, upstream, protocol):
    serve(upstream, protocol, "The toolConfig field must be defined", bool, "native", {})
    body = proxy.post(request(protocol, user(), Call(), Result(), tools=None, stream=True), protocol).read()
    got = PROTOCOLS[protocol].read_reply(body)
    assert (got.text, got.calls, got.error) == ("Now.\n", [], "") and b"no_tools" not in body
