"""A scripted model that gives an agent a small task, and writes every call as text. All that it says is synthetic."""

import json
import secrets

from toolmend.samples.sample import DONE, to_stream

MODEL = "some-org/leaky:8b"
ANSWER = "The copy is made."


class LeakyModel:
    """A script for `rig.Server`: read a file, write what it said to another, and answer.

    It has no state. It tells the step from what the conversation holds, so it goes on only if a call really ran.
    """

    def __init__(self, folder, shell_call):
        self._shell_call = shell_call
        self._source, self._copy = folder / "source.txt", folder / "copy.txt"
        self._word = secrets.token_hex(8)
        self._source.write_text(self._word)

    @property
    def is_done(self):
        return self._copy.exists() and self._copy.read_text() == f"<{self._word}>"

    def __call__(self, wire):
        path = wire.received.path.partition("?")[0]
        write = _WRITERS.get(path)
        if path == "/v1/models":
            wire.sized(json.dumps({"data": [{"id": MODEL}]}).encode(), {"Content-Type": "application/json"})
        elif write is None:
            wire.sized(b"", {}, 404)
        else:
            wire.stream(to_stream(write(self._next_text(wire.received))))

    def _next_text(self, received):
        history = received.body.decode()
        if not received.json.get("tools"):
            return "A title"
        if self._word not in history:
            return self._leak(f"cat {self._source}")
        if "tee " + str(self._copy) not in history:
            return self._leak(f"printf '<%s>' {self._word} | tee {self._copy}")
        return ANSWER

    def _leak(self, command):
        name, arguments = self._shell_call(command)
        return f"Next step.\n<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def _chat(text):
    envelope = {"id": secrets.token_hex(8), "object": "chat.completion.chunk", "created": 1, "model": MODEL}
    for delta, finish in (({"role": "assistant", "content": text}, None), ({}, "stop")):
        yield envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    yield DONE


def _messages(text):
    usage = {"input_tokens": 9, "output_tokens": 9}
    message = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant", "model": MODEL}
    return [
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn", "stop_sequence": None}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(text):
    response = {"id": f"resp_{secrets.token_hex(8)}", "object": "response", "created_at": 1, "model": MODEL}
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant"}
    whole = item | {"status": "completed", "content": [part]}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = {
        "created": {"response": response | {"status": "in_progress", "output": []}},
        "output_item.added": {"output_index": 0, "item": item | {"status": "in_progress", "content": []}},
        "content_part.added": place | {"part": part | {"text": ""}},
        "output_text.delta": place | {"delta": text},
        "output_text.done": place | {"text": text},
        "content_part.done": place | {"part": part},
        "output_item.done": {"output_index": 0, "item": whole},
        "completed": {"response": response | {"status": "completed", "output": [whole]}},
    }
    for number, (kind, fields) in enumerate(events.items()):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


_WRITERS = {"/v1/chat/completions": _chat, "/v1/messages": _messages, "/v1/responses": _responses}
