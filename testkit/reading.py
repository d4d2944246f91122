"""Strict readers of what a client receives, independent of toolmend's own. They reject what breaks real clients."""

import json
import re
from dataclasses import dataclass, field
from itertools import pairwise

from toolmend import Normalizer
from toolmend.samples.sample import request_for, to_stream

FINISHES = {"end_turn": "stop", "stop_sequence": "stop", "tool_use": "tool_calls", "max_tokens": "length"}


@dataclass
class Result:
    text: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)  # Each is {"id", "name", "text"}.
    finish: str | None = None
    usage: dict | None = None
    error: str | None = None

    @property
    def runnable(self):
        """The calls that some client would run, as (name, arguments)."""
        return [(call["name"], parsed) for call in self.calls if (parsed := arguments_of(call)) is not None]


def arguments_of(call):
    if call.get("custom"):
        return call["text"]
    try:
        return json.loads(call["text"])
    except ValueError:
        return None


@dataclass
class Run:
    out: bytes
    normalizer: Normalizer
    protocol: str

    @property
    def rules(self):
        return {str(finding.rule) for finding in self.normalizer.findings}

    @property
    def result(self):
        return read(self.protocol, self.out)


def normalize(body, protocol="chat", request=None, cuts=(), **options):
    body = body if isinstance(body, bytes) else to_stream(body)
    normalizer = Normalizer(request or request_for(protocol), protocol=protocol, **options)
    bounds = [0, *sorted(cuts), len(body)]
    out = b"".join(normalizer.feed(body[start:end]) for start, end in pairwise(bounds))
    return Run(out + normalizer.close(), normalizer, protocol)


def frames(body):
    *blocks, tail = re.sub(r"\r\n?", "\n", body.decode()).split("\n\n")
    assert not tail.strip(), "the last event has no blank line"
    for block in blocks:
        fields = [line.partition(":")[::2] for line in block.split("\n")]
        if data := [value.removeprefix(" ") for name, value in fields if name == "data"]:
            yield dict(fields).get("event", "").strip(), "\n".join(data)


def read(protocol, body):
    return {"chat": read_chat, "messages": read_messages, "responses": read_responses, "ollama": read_ollama}[protocol](
        body
    )


def read_ollama(body):
    result, lines = Result(), [json.loads(line) for line in body.removesuffix(b"\n").split(b"\n") if body]
    for line in lines:
        assert result.finish is None and result.error is None, "a line follows the ending"
        if "error" in line:
            result.error = line["error"]
            continue
        message = line["message"]
        assert message["role"] == "assistant" and isinstance(line["done"], bool)
        result.text += message["content"]
        result.reasoning += message.get("thinking", "")
        for entry in message.get("tool_calls", ()):
            function = entry["function"]
            assert isinstance(function["arguments"], dict)
            call_id = entry.get("id") or f"#{len(result.calls)}"
            result.calls.append({"id": call_id, "name": function["name"], "text": json.dumps(function["arguments"])})
        if line["done"]:
            result.finish = "tool_calls" if result.calls and line["done_reason"] == "stop" else line["done_reason"]
            result.usage = {key: value for key, value in line.items() if key.endswith("_count")}
    return result


def read_chat(body):
    result, data = Result(), [text for _, text in frames(body)]
    events = [json.loads(text) for text in data if text != "[DONE]"]
    assert "[DONE]" not in data[:-1]
    assert len({event["id"] for event in events if event.get("choices")}) <= 1
    choices = [choice for event in events if "error" not in event for choice in event["choices"] if not choice["index"]]
    for position, choice in enumerate(choices):
        delta, finish = choice["delta"], choice.get("finish_reason")
        assert result.finish is None, "a chunk follows the finish"
        assert finish == "error" or delta.get("role") == (None if position else "assistant")
        assert delta.get("tool_calls") != [] and not {"function_call", "extra_fields"} & delta.keys()
        assert not (delta.get("content") and delta.get("tool_calls"))
        assert finish != "tool_calls" or delta == {}
        result.text += delta.get("content") or ""
        result.reasoning += delta.get("reasoning_content") or ""
        result.finish = finish
        _add_entries(result.calls, delta.get("tool_calls") or [])
    result.usage = next((event["usage"] for event in reversed(events) if event.get("usage")), None)
    result.error = next((event["error"]["message"] for event in events if "error" in event), None)
    assert result.error or not result.finish or data[-1] == "[DONE]"
    return result


def _add_entries(calls, entries):
    assert len({entry["index"] for entry in entries}) == len(entries)
    for entry in entries:
        header = entry.get("id"), entry.get("type"), entry["function"].get("name")
        if entry["index"] == len(calls):
            assert all(header)
            calls.append({"id": header[0], "name": header[2], "text": ""})
        else:
            assert entry["index"] == len(calls) - 1 and not any(header)
        calls[-1]["text"] += entry["function"].get("arguments", "")


def _typed(body):
    events = [(name, json.loads(text)) for name, text in frames(body)]
    assert all(name == event["type"] for name, event in events)
    return [event for _, event in events]


def read_messages(body):
    """A call counts once its block has stopped."""
    result, blocks, stopped, events = Result(), [], set(), _typed(body)
    for event in events:
        match event:
            case {"type": "content_block_start", "content_block": block}:
                assert event["index"] == len(blocks) and result.finish is None
                blocks.append(block | {"json": ""})
                result.text += block.get("text", "")
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                assert index not in stopped and result.finish is None
                fits = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "tool_use"}
                assert blocks[index]["type"].endswith(fits.get(delta["type"], ""))
                result.text += delta.get("text", "")
                result.reasoning += delta.get("thinking", "")
                blocks[index]["json"] += delta.get("partial_json", "")
            case {"type": "content_block_stop", "index": index}:
                assert index not in stopped
                stopped.add(index)
                if (block := blocks[index])["type"] == "tool_use":
                    result.calls.append({"id": block["id"], "name": block["name"], "text": block["json"] or "{}"})
            case {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}:
                assert len(stopped) == len(blocks)
                result.finish, result.usage = FINISHES.get(reason, reason), usage
            case {"type": "error"}:
                result.error = event["error"]["message"]
    kinds = [event["type"] for event in events]
    assert not result.finish or (kinds.count("message_start") == kinds.count("message_stop") == 1)
    return result


def read_responses(body):
    """A call counts once its item is done. Every copy of it must agree."""
    result, items, done, events = Result(), [], {}, _typed(body)
    numbers = [event["sequence_number"] for event in events if event["type"] != "response.in_progress"]
    assert numbers == sorted(set(numbers)) and (not events or events[0]["type"] == "response.created")
    for event in events:
        kind, index = event["type"].removeprefix("response."), event.get("output_index")
        assert index not in done
        if kind == "output_item.added":
            assert index == len(items)
            items.append(event["item"] | {"streamed": ""})
        elif kind.endswith(".delta"):
            assert event["item_id"] == items[index]["id"]
            items[index]["streamed"] += event["delta"]
            result.text += event["delta"] if kind == "output_text.delta" else ""
            result.reasoning += event["delta"] if kind.startswith("reasoning") else ""
        elif kind == "output_item.done":
            done[index] = event["item"]
            _check_done(result, items[index], event["item"])
        elif kind in ("completed", "incomplete", "failed"):
            _read_ending(result, event["response"], [done.get(index) for index in range(len(items))])
    return result


def _check_done(result, added, item):
    assert item["id"] == added["id"]
    if "call_id" in item:
        text = item.get("arguments", item.get("input"))
        assert (added["call_id"], added["name"], added["streamed"]) == (item["call_id"], item["name"], text)
        result.calls.append({"id": item["call_id"], "name": item["name"], "text": text, "custom": "input" in item})
    elif item["type"] == "message":
        assert "".join(part["text"] for part in item["content"]) == added["streamed"]


def _read_ending(result, response, done):
    result.usage = response.get("usage")
    if response["status"] == "completed":
        assert [item | {"status": ""} for item in response["output"]] == [item | {"status": ""} for item in done]
        result.finish = "tool_calls" if result.calls else "stop"
        return
    assert not any("call_id" in item for item in response["output"])
    result.finish, result.error = (
        ("length", None) if response["status"] == "incomplete" else (None, response["error"]["message"])
    )
