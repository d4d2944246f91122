"""All that a body states about text and calls, with no judgement of which statement is right.

A faulty reply may state one thing twice, in the wrong place, or in fragments that belong together in a way
that a plain reader misses. The audit accepts any of those statements, and nothing else.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from ...protocols.model import argument_text
from .. import reading
from ..record import Record

_ARGUMENT_KEYS = frozenset({"arguments", "input", "partial_json"})
_TEXT_KEYS = frozenset(
    {"content", "text", "thinking", "reasoning", "reasoning_content", "reasoning_text", "refusal", "message"}
)
_ECHOED_KEYS = frozenset({"tools", "tool_choice", "instructions", "logprobs"})  # These come from the request.
_PLACE_KEYS = ("index", "output_index", "id", "item_id", "type")

_CODE_POINT = re.compile(r"\\\\*(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|U(000[0-9a-fA-F]{5}))")
_ENTITY = re.compile(r"&(?:amp;)*(#?\w+;)?")
_ESCAPED_CONTROL = re.compile(r"\\\\*[nrtbf]")
_BREAKS = re.compile(r"""["'\x00-\x1f\x85\u2028\u2029]+""")


def unescaped(text: str) -> str:
    """One spelling for a text, however often and in whichever way it was quoted.

    Escapes and entities become their characters. Each run of quotes and control characters becomes one `"`,
    and other backslashes go, since they cannot be told from the escapes of another layer.
    """
    text = _CODE_POINT.sub(lambda match: chr(int(match[1] or match[2] or match[3], 16)), text)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _ENTITY.sub(lambda match: html.unescape("&" + (match[1] or "")), text)
    return _BREAKS.sub('"', _ESCAPED_CONTROL.sub('"', text).replace("\\", ""))


class Evidence:
    def __init__(self, record: Record, recorded: bytes) -> None:
        self._protocol, self._recorded = record.protocol, record.condensed(recorded)
        self._unescaped = cache(unescaped)
        self.reply = record.read(recorded)

    def unescaped_statements(self, *, with_texts: bool) -> Iterator[str]:
        """Those of arguments, and perhaps of texts and names. The plain reading, which is mostly enough, is first."""
        plain = [call.arguments for call in self.reply.calls] + [self.reply.text, self.reply.reasoning] * with_texts
        yield from map(self._unescaped, plain)
        yield from map(self._unescaped, self.arguments + (self.texts + self.names if with_texts else []))

    @cached_property
    def names(self) -> list[str]:
        return [*(call.name for call in self.reply.calls), *self._statements("name")]

    @cached_property
    def arguments(self) -> list[str]:
        return [*(call.arguments for call in self.reply.calls), *self._statements("arguments")]

    @cached_property
    def texts(self) -> list[str]:
        return [self.reply.text, self.reply.reasoning, *self._statements("text")]

    @property
    def strings(self) -> list[str]:
        """Every name, text and fragment, as it stands in its event."""
        return [text for _, text, _ in self._strings]

    def _statements(self, kind: str) -> list[str]:
        """Each string of that kind, and their joins: all in order, and by key, index, id, type and the last opening."""
        groups: defaultdict[object, list[str]] = defaultdict(list)
        strings = [(text, places) for its_kind, text, places in self._strings if its_kind == kind]
        for text, places in strings:
            for place in (None, *places):
                groups[place].append(text)
                groups[place, places[-1:]].append(text)  # Fragments, apart from a whole copy under another key.
        return list(dict.fromkeys([*map("".join, groups.values()), *(text for text, _ in strings)]))

    @cached_property
    def _strings(self) -> list[tuple[str, str, tuple[str, ...]]]:
        found: list[tuple[str, str, tuple[str, ...]]] = []
        openings = 0
        for event in reading.split(self._protocol, self._recorded):
            if (fields := reading.payload(event)) is None:
                found.append(("text", event.decode(errors="replace"), ()))
                continue
            about_call = any(mark in event for mark in self._protocol.call_marks)
            openings += b'"name"' in event
            found += _strings_in(fields, "", (f"opening {openings}",), "arguments" if about_call else "text")
        return found


def _strings_in(value: Any, key: str, places: tuple[str, ...], delta_kind: str) -> Iterator[tuple[str, str, Any]]:
    """The kind of each string, the string, and the places by which it may be grouped with others."""
    if key in _ARGUMENT_KEYS:
        yield "arguments", argument_text(value), (*places, key)
    elif key == "delta" and value is not None and not isinstance(value, dict):
        yield delta_kind, argument_text(value), (*places, key)
    elif key in ("error", "detail"):  # A parser's error may quote the call under any key.
        yield from (("text", text, ()) for text in leaves(value) if isinstance(text, str))
    elif isinstance(value, dict):
        places = (*places, *(f"{key}.{name}={value[name]}" for name in _PLACE_KEYS if name in value))
        if value.get("content") is not None and not isinstance(value["content"], str):  # It may be the answer, parsed.
            yield "text", argument_text(value["content"]), ()
        for child_key, child in value.items():
            if key == "function" and child_key not in ("name", "namespace"):  # Whatever a server calls them.
                yield "arguments", argument_text(child), (*places, child_key)
            elif child_key not in _ECHOED_KEYS:
                yield from _strings_in(child, child_key, places, delta_kind)
    elif isinstance(value, list):
        for child in value:
            yield from _strings_in(child, key, places, delta_kind)
    elif isinstance(value, str) and key in ("name", "namespace"):
        yield "name", value, places
    elif isinstance(value, str) and key in _TEXT_KEYS:
        yield "text", value, (*places, key)


class Key(str):
    """A key among the leaves of a JSON value."""


def leaves(value: Any) -> Iterator[Any]:
    """The keys and the plain values in a JSON value, in order."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield Key(key)
            yield from leaves(child)
    elif isinstance(value, list):
        for child in value:
            yield from leaves(child)
    else:
        yield value
