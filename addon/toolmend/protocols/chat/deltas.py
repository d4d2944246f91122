"""Brings one choice's deltas into the standard shape, and remembers what they said."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from ... import jsontext
from ...core import ChangeLog, Event, ReceivedCall
from ...jsontext import Json, as_object, as_objects, as_one_or_more_objects, as_text
from ...rules import Rule
from ..faults import damage
from ..model import Request, text_in
from .document import REASONING_KEYS
from .request import reads_parts

PLAIN_KEYS = frozenset({"content", "refusal", "reasoning_content", "tool_calls"})
_THINKING_PARTS = ("thinking", "reasoning")
_MEDIA_PARTS = ("_url", "image", "audio", "file", "reference", "refusal")  # How the types of other parts end.


class DeltaMender:
    def __init__(self, changes: ChangeLog, calls: list[ReceivedCall], request: Request, *, streamed: bool) -> None:
        self.said: defaultdict[str, list[Any]] = defaultdict(list)  # The pieces of each text field so far.
        self.opening: tuple[Event, Json] | None = None  # The delta that carries the role.
        self.made_reasoning = False
        self.has_audio = False
        self._changes, self._request, self._streamed = changes, request, streamed
        self._parts_kept = 0
        self._calls = calls
        self._native_calls = self._only_messages = False
        self._detail: tuple[int, Any] = (-1, None)

    def tidy(self, event: Event, choice: Json) -> Json:
        """Returns the choice's delta, with string content and a list of objects, if any, for calls."""
        delta = choice.get("delta")
        if type(delta) is not dict:
            if delta:
                raise damage(delta)
            delta = choice["delta"] = {}
            if "message" not in choice:
                self._changes.edited(event, Rule.CHUNK_SHAPE)
        if "message" in choice and isinstance(choice["message"], dict):
            self._take_message(event, choice, delta)
        if self.opening is None:
            self.opening = event, delta
            self._changes.set(event, delta, "role", "assistant", Rule.ROLE_WRONG)
        elif delta.get("role") is not None and not delta.get("audio"):  # OpenAI repeats it on audio.
            self._changes.remove(event, delta, "role", Rule.ROLE_WRONG)
        if "tool_calls" in delta:
            self._tidy_calls(event, delta)
        if not PLAIN_KEYS.issuperset(delta):
            self._tidy_extras(event, delta)
        if (content := delta.get("content")) is not None and type(content) is not str:
            self._flatten(event, delta, content)
        return delta

    def add_reasoning(self, event: Event, delta: Json, text: str, rule: Rule) -> None:
        self.made_reasoning = True
        self._changes.set(event, delta, "reasoning_content", as_text(delta.get("reasoning_content")) + text, rule)

    def _tidy_calls(self, event: Event, delta: Json) -> None:
        calls = delta["tool_calls"]
        if type(calls) is list and len(calls) == 1 and type(calls[0]) is dict:
            self._native_calls = True
        elif entries := as_one_or_more_objects(calls):
            self._native_calls = True
            self._changes.set(event, delta, "tool_calls", entries, Rule.CHUNK_SHAPE)
        elif calls and (not isinstance(calls, list) or any(calls)):
            raise damage(calls)
        elif calls is not None:
            self._changes.remove(event, delta, "tool_calls", Rule.EMPTY_TOOL_CALLS)

    def _tidy_extras(self, event: Event, delta: Json) -> None:
        self.has_audio |= bool(as_object(delta.get("audio")).get("id"))
        self._changes.remove(event, delta, "extra_fields", Rule.DELTA_PADDING)
        if "function_call" in delta:
            function = as_object(delta["function_call"])
            if self._native_calls or not any(function.values()):
                self._changes.remove(event, delta, "function_call", Rule.DELTA_PADDING)
            elif self._request.context.tools:
                header = {"type": "function"} if function.get("name") else {}
                delta["tool_calls"] = [{"index": 0, **header, "function": function}]
                self._changes.remove(event, delta, "function_call", Rule.LEGACY_FUNCTION_CALL)
        if not isinstance(delta.get("reasoning"), str | None):
            self._changes.set(event, delta, "reasoning", text_in(delta["reasoning"]), Rule.CONTENT_PARTS)
        if details := as_objects(delta.get("reasoning_details")):
            for position, item in enumerate(details):
                if "index" not in item and self._streamed:
                    self._number_detail(event, item, follows_another=position > 0)
            self.said["reasoning_details"].append(details)

    def _number_detail(self, event: Event, item: Json, *, follows_another: bool) -> None:
        """openai-python joins list items by their `index`, and throws if there is none."""
        index, kind = self._detail
        if index < 0 or follows_another or kind != item.get("type") or "data" in item:
            self._detail = index + 1, item.get("type")
        self._changes.set(event, item, "index", self._detail[0], Rule.CHUNK_SHAPE)

    def _flatten(self, event: Event, delta: Json, content: Any) -> None:
        parts = content if isinstance(content, list) else [content]
        if (isinstance(content, list) and self._client_reads_parts) or not self._changes.allows(Rule.CONTENT_PARTS):
            return
        if not all(map(_is_part, parts)) or (self._request.context.json_format and not as_objects(parts)):
            self._changes.set(event, delta, "content", jsontext.dumps(content), Rule.CONTENT_PARTS)
            return
        thinking = [part for part in parts if as_object(part).get("type") in _THINKING_PARTS]
        visible = [part for part in parts if as_object(part).get("type") not in _THINKING_PARTS]
        text = text_in(visible)
        self._changes.set(event, delta, "content", text, Rule.CONTENT_PARTS)
        if thought := text_in(thinking):
            self.add_reasoning(event, delta, thought, Rule.CONTENT_PARTS)
        # Images, references and signatures have no place in a string, but are kept.
        others = [part for part in as_objects(visible) if "text" not in part]
        if others := [part for part in thinking if part.get("signature")] + others:
            delta["content_parts"] = [{**part, "index": index} for index, part in enumerate(others, self._parts_kept)]
            self._parts_kept += len(others)

    @cached_property
    def _client_reads_parts(self) -> bool:
        return reads_parts(self._request.body)

    def _take_message(self, event: Event, choice: Json, delta: Json) -> None:
        """Prefer the delta, and take from a whole or growing message only what is new."""
        message = choice["message"]
        self._changes.remove(event, choice, "message", Rule.MESSAGE_FOR_DELTA)
        if not any(any(pieces) for pieces in self.said.values()) and not self._native_calls:
            self._only_messages = not any(value for key, value in delta.items() if key != "role")
        for key, value in message.items():
            if delta.get(key) or not value or key == "role":
                continue
            if key in ("content", *REASONING_KEYS):
                said, text = "".join(self.said.get(key, ())), text_in(value)
                new = text[len(said) :] if text.startswith(said) else text if self._only_messages else ""
                delta |= {key: new} if new else {}
            elif key == "tool_calls":
                entries = [{"index": index, **call} for index, call in enumerate(as_objects(value))]
                if news := [entry for position, entry in enumerate(entries) if self._adds_to_calls(position, entry)]:
                    delta[key] = news
            elif key not in self.said:
                delta[key] = value

    def _adds_to_calls(self, position: int, entry: Json) -> bool:
        """Whether a message's call is a further one, or restates one whose arguments have not come whole."""
        calls = self._calls
        if position >= len(calls):
            return True
        return not calls[position].prefix.closed and as_text(entry.get("id")) == calls[position].id


def _is_part(value: Any) -> bool:
    """Whether an item of `content` is a part of a message, and not data that is itself the answer."""
    if not isinstance(value, dict):
        return isinstance(value, str)
    kind = as_text(value.get("type"))
    if kind.endswith("text") or not kind:
        return isinstance(value.get("text"), str) and (bool(kind) or len(value) == 1)
    return kind in _THINKING_PARTS or kind.endswith(_MEDIA_PARTS)
