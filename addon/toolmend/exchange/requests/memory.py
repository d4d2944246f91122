"""Keeps the reasoning and signatures that came with a call, for servers that need them back.

An id does not identify a call: some servers name every first call `call_0`. So a memo is given back only to the same
name and arguments, in a conversation that has the same opening or the same prompt before that call.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from ... import jsontext
from ...jsontext import Json
from .cache import BoundedCache

_SIGNATURE = re.compile(r"thought_?signature", re.IGNORECASE)
_MEMO_OVERHEAD = 400  # Bytes, besides what the server sent.
_TWINS = 16  # Memos kept under one id.


class Position(NamedTuple):
    """Where in which conversation a turn stands."""

    opening: bytes  # A digest of the user's first message.
    depth: int  # How many turns of the assistant came before.
    prompt: Callable[[], bytes]  # A digest of the entry before the turn. It is long, and seldom needed.


@dataclass(slots=True)
class Memo:
    reasoning: Json
    signatures: Json  # Fields of the call.
    call: bytes  # A digest of its name and its parsed arguments, since clients respell them.
    spelling: int  # A hash of the spelling that was last seen, which saves parsing them on every turn.
    opening: bytes
    depth: int
    prompt: bytes
    size: int


@dataclass(frozen=True)
class ScopeMemory:
    """The part of the memory that belongs to one URL, credential and model."""

    cache: BoundedCache[list[Memo]]
    scope: Hashable

    def keep(self, call_id: str, name: str, arguments: str, position: Position, reasoning: Json, signed: Json) -> None:
        size = _MEMO_OVERHEAD + _size_of([self.scope, call_id, reasoning, signed])
        call, spelling = _call_digest(name, arguments), hash((name, arguments))
        memo = Memo(reasoning, signed, call, spelling, position.opening, position.depth, position.prompt(), size)
        memos = [*(self.cache.get((self.scope, call_id)) or [])[1 - _TWINS :], memo]
        self.cache.put((self.scope, call_id), memos, sum(memo.size for memo in memos))

    def recall(self, call_id: str, name: str, arguments: Callable[[], str], position: Position) -> Memo | None:
        if not (memos := self.cache.get((self.scope, call_id))):
            return None
        memos = _of_call(memos, name, arguments())
        if not memos or (len(memos) == 1 and memos[0].opening == position.opening):
            return memos[0] if memos else None
        prompt = position.prompt()

        def likeness(memo: Memo) -> tuple[bool, bool, bool]:
            return memo.opening == position.opening, memo.prompt == prompt, memo.depth == position.depth

        best = max(reversed(memos), key=likeness)
        is_same_opening, is_same_prompt, is_same_depth = likeness(best)
        return best if is_same_prompt or (is_same_opening and is_same_depth) else None


def signatures_in(extras: Json) -> Json:
    return {key: value for key, value in extras.items() if _SIGNATURE.search(key + jsontext.dumps(value))}


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _size_of(value: object) -> int:
    members = value.items() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return sys.getsizeof(value) + sum(map(_size_of, members))


def _of_call(memos: list[Memo], name: str, arguments: str) -> list[Memo]:
    spelling = hash((name, arguments))
    call = next((memo.call for memo in memos if memo.spelling == spelling), None) or _call_digest(name, arguments)
    found = [memo for memo in memos if memo.call == call]
    for memo in found:
        memo.spelling = spelling
    return found


def _call_digest(name: str, arguments: str) -> bytes:
    return digest(name + jsontext.canonical(arguments or "{}"))
