"""The synthetic replies and requests that the benchmark sends. The text is Python's own source and manual."""

import argparse
import inspect
import json
import textwrap
from pydoc_data.topics import topics

from scripts.tools.bench.shapes import SHAPES
from testkit.families import FAMILIES, GRAMMARS
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import request_for, to_stream

TEXT, CLEAN_CALL, REPAIRED_CALL, LEAKED_CALL = KINDS = ("text", "clean call", "repaired call", "leaked call")
PROSE = "prose"
SIZES = {"100 KB": 10**5, "1 MB": 10**6}
CODE, CODE_ON_A_LINE = inspect.getsource(argparse), " ".join(inspect.getsource(textwrap).split())


def kinds(protocol):
    """Ollama sends a call in one event, so its calls have no cost for each event."""
    return [*((TEXT, LEAKED_CALL) if protocol == "ollama" else KINDS), PROSE, *SHAPES[protocol]]


def filler(source, size):
    return (source * (size // len(source) + 1))[:size]


def events(protocol, kind, count, step=4, family=None, source=CODE_ON_A_LINE):
    """About `count` events of `step` characters each, as bytes."""
    size = count * step
    arguments = {"path": "a.py", "content": filler(CODE, size)}
    if kind == LEAKED_CALL:
        text = FAMILIES[family or next(iter(GRAMMARS.values()))]([("write_file", arguments)])
    elif kind in (CLEAN_CALL, REPAIRED_CALL):
        text = json.dumps(arguments | {"mode": "420" if kind == REPAIRED_CALL else 420})
    else:
        text = filler(source if kind == TEXT else topics["execmodel"], size)
    pieces = [text[at : at + step] for at in range(0, len(text), step)]
    stream = reply(protocol, [Part(pieces, "write_file" if kind in (CLEAN_CALL, REPAIRED_CALL) else "")])
    if kind == REPAIRED_CALL:
        spoil_every_event(protocol, stream)
    elif shape := SHAPES[protocol].get(kind):
        for number, event in enumerate(filter(has_text, stream)):
            shape(event, number)
    encoded = [to_stream([event]) for event in stream]
    # Here the fault on every event is the missing `event:` line.
    return [raw.partition(b"\n")[2] for raw in encoded] if (protocol, kind) == ("messages", REPAIRED_CALL) else encoded


def in_two_sizes(protocol, kind, **options):
    """In events of 16 characters."""
    return {label: events(protocol, kind, size // 16, 16, **options) for label, size in SIZES.items()}


def has_text(event):
    choices = event.get("choices") if isinstance(event, dict) else []
    return choices is None or any(choice["delta"].get("content") for choice in choices)


def spoil_every_event(protocol, stream):
    for event in stream:
        if protocol == "responses" and "item_id" in event:
            event["item_id"] = "call_1"
        elif protocol == "chat" and isinstance(event, dict) and event["choices"]:
            delta = event["choices"][0]["delta"]
            delta |= {"role": "assistant", "content": "", "function_call": None, "extra_fields": None}
            for entry in delta.get("tool_calls", ()):
                entry |= {"id": "call_1", "type": "function"}
                entry["function"]["name"] = "write_file"


def large_request(protocol, size=500_000, turns=100):
    """A long agent conversation with forty tools."""
    schema = {
        "type": "object",
        "properties": {key: {"type": "string", "description": CODE_ON_A_LINE[:200]} for key in "abcd"},
    }
    request = request_for(protocol, {f"tool_{number}": schema for number in range(40)})
    share = (size - len(json.dumps(request))) * 9 // 10 // turns
    history = request["input" if protocol == "responses" else "messages"]
    for turn in range(turns):
        call_id, result = f"call_{turn}_earlier", filler(CODE[turn * 500 :], share)
        call = {"name": "tool_1", "arguments": '{"a":"b"}'}
        history += {
            "chat": [
                {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": call}]},
                {"role": "tool", "tool_call_id": call_id, "content": result},
            ],
            "ollama": [
                {"role": "assistant", "tool_calls": [{"function": call | {"arguments": {"a": "b"}}}]},
                {"role": "tool", "tool_name": "tool_1", "content": result},
            ],
            "messages": [
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": call_id, "name": "tool_1", "input": {"a": "b"}}],
                },
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}]},
            ],
            "responses": [
                {"type": "function_call", "call_id": call_id, **call},
                {"type": "function_call_output", "call_id": call_id, "output": result},
            ],
        }[protocol]
    return request
