"""Remembers what a provider needs back with a tool-calling turn, and restores it when a client drops it.

DeepSeek, Kimi and Gemini answer 400 without their reasoning or thought signature. Others answer 400
with it, so a field only ever goes back to where it came from, under its own name.
"""

import hashlib
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ... import jsontext
from ...jsontext import Json, as_object, as_objects, as_text
from ...limits import MEMORY_BYTES, MEMORY_SECONDS
from ...rules import Rule
from ..model import Request, argument_text, text_in
from .choice import Choice
from .codec import ChatCodec
from .document import join_details

_SIGNATURE = re.compile(r"thought_?signature", re.IGNORECASE)
_ASKS_FOR_IT = re.compile(r"missing|must be passed|is required", re.IGNORECASE)
_OVERHEAD = 600  # Bytes that an entry takes besides its text.
_TWINS = 16  # Turns kept under one id. Some servers call every first call `call_0`.


class Scope(NamedTuple):
    upstream: Hashable
    credential: bytes


@dataclass(frozen=True)
class Edit:
    rule: Rule
    field: str
    message: int  # Its position in the request.


@dataclass(frozen=True)
class _Memo:
    call: bytes  # A digest of the name and the parsed arguments: ids get reused, and clients reformat.
    prompt: bytes  # These two tell apart turns whose calls are alike in every way.
    depth: int
    message_fields: Json
    call_fields: Json
    size: int

    def adds_to(self, message: Json, call: Json) -> bool:
        return None in map(message.get, self.message_fields) or None in map(call.get, self.call_fields)


@dataclass
class _Entry:
    used: float
    memos: list[_Memo] = field(default_factory=list)

    @property
    def size(self) -> int:
        return _OVERHEAD + sum(memo.size for memo in self.memos)


class Memory:
    """Bounded in size and age. The entry that has gone unused for longest is forgotten first."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.size = 0
        self._clock = clock
        self._entries: OrderedDict[tuple[Scope, str | bytes], _Entry] = OrderedDict()
        self._refused: dict[tuple[Hashable, str, str], None] = {}
        self._has_made_reasoning = False

    def remember(self, scope: Scope, codec: ChatCodec) -> None:
        for choice, calls in codec.released.items():
            if choice.deltas.made_reasoning:
                self._has_made_reasoning = True
                self._add((scope, _digest("".join(choice.deltas.said["reasoning_content"]).strip())), None)
            if not calls:
                continue
            messages, fields = as_objects(codec.request.body.get("messages")), _message_fields(choice)
            prompt, depth = _context(messages, len(messages))
            size = _OVERHEAD + len(jsontext.dumps(fields))
            for call in calls:
                extras = choice.entries.extras(call).items()
                signed = {key: value for key, value in extras if _SIGNATURE.search(key + argument_text(value))}
                digest = _call_digest(call.name, call.arguments)
                memo = _Memo(digest, prompt, depth, fields, signed, size + len(jsontext.dumps(signed)))
                self._add((scope, call.id), memo)

    def restore(self, scope: Scope, request: Request, *, allowed: bool) -> list[Edit]:
        """Edit the request's messages in place. If not `allowed`, only take out what toolmend made."""
        self._forget()
        if not self._entries:
            return []
        messages, edits = as_objects(request.body.get("messages")), []
        for position, message in enumerate(messages):
            if message.get("role") != "assistant":
                continue
            if self._has_made_reasoning:
                edits += [Edit(Rule.REASONING_WITHDRAWN, key, position) for key in self._withdraw(scope, message)]
            for call in as_objects(message.get("tool_calls")) if allowed else ():
                entry = self._use((scope, as_text(call.get("id"))))
                for holder, key, value in _dropped(entry.memos, call, messages, position) if entry else ():
                    if holder.get(key) is None and (scope.upstream, request.model, key) not in self._refused:
                        holder[key] = value
                        edits.append(Edit(Rule.REASONING_DROPPED, key, position))
        return edits

    def learn_refusal(self, scope: Scope, model: str, edits: list[Edit], complaint: str) -> list[str]:
        """Stop restoring the fields that a 400 or 422 names, unless it asks for them. Returns those fields."""
        restored = dict.fromkeys(edit.field for edit in edits if edit.rule is Rule.REASONING_DROPPED)
        refused = [] if _ASKS_FOR_IT.search(complaint) else [key for key in restored if key in complaint]
        self._refused |= dict.fromkeys((scope.upstream, model, key) for key in refused)
        return refused

    def _withdraw(self, scope: Scope, message: Json) -> Iterator[str]:
        for key in ("reasoning_content", "reasoning"):
            if (text := as_text(message.get(key))) and self._use((scope, _digest(text.strip()))):
                del message[key]
                yield key

    def _use(self, key: tuple[Scope, str | bytes]) -> _Entry | None:
        if entry := self._entries.get(key):
            entry.used = self._clock()
            self._entries.move_to_end(key)
        return entry

    def _add(self, key: tuple[Scope, str | bytes], memo: _Memo | None) -> None:
        if entry := self._use(key):
            self.size -= entry.size
        else:
            entry = self._entries[key] = _Entry(self._clock())
        if memo:
            entry.memos = [*entry.memos[1 - _TWINS :], memo]
        self.size += entry.size
        self._forget()

    def _forget(self) -> None:
        oldest_allowed = self._clock() - MEMORY_SECONDS
        while self._entries and (self.size > MEMORY_BYTES or next(iter(self._entries.values())).used < oldest_allowed):
            self.size -= self._entries.popitem(last=False)[1].size


def _message_fields(choice: Choice) -> Json:
    """Reasoning that a call was recovered from is left out: it would teach the model to leak again."""
    said, fields = choice.deltas.said, {}
    if choice.turn.recovered_from_reasoning:
        return {}
    if "reasoning_details" in said:
        fields["reasoning_details"] = join_details(said["reasoning_details"])
    if "reasoning_content" in said and not choice.deltas.made_reasoning:
        return fields | {"reasoning_content": "".join(said["reasoning_content"])}
    return fields


def _dropped(memos: list[_Memo], call: Json, messages: list[Json], position: int) -> Iterator[tuple[Json, str, object]]:
    """Each remembered field of a call, with the object that it belongs in. Nothing, if none can be missing."""
    if not any(memo.adds_to(messages[position], call) for memo in memos):
        return
    body = as_object(call.get("function") or call.get("custom"))
    digest = _call_digest(as_text(body.get("name")), argument_text(body.get("arguments", body.get("input"))))
    if memo := _choose([memo for memo in memos if memo.call == digest], messages, position):
        yield from ((messages[position], key, value) for key, value in memo.message_fields.items())
        yield from ((call, key, value) for key, value in memo.call_fields.items())


def _choose(memos: list[_Memo], messages: list[Json], position: int) -> _Memo | None:
    """The only memo, or else the latest that answered the same prompt, or stood at the same depth."""
    if len(memos) <= 1:
        return next(iter(memos), None)
    prompt, depth = _context(messages, position)
    best = max(reversed(memos), key=lambda memo: (memo.prompt == prompt, memo.depth == depth))
    return best if best.prompt == prompt or best.depth == depth else None


def _context(messages: list[Json], position: int) -> tuple[bytes, int]:
    prompt = text_in(messages[position - 1].get("content")) if position else ""
    return _digest(prompt), [message.get("role") for message in messages[:position]].count("assistant")


def _call_digest(name: str, arguments: str) -> bytes:
    return _digest(name + jsontext.canonical(arguments or "{}"))


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
