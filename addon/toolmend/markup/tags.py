"""The one machine for every dialect that puts raw values between tags.

Nothing in a value is escaped, and models lose closers, so a value ends at the first of:

1. its closer, if another key, the end of the call or the end of the text follows it;
2. the key of a declared parameter that has no value yet;
3. a closer of the call, if only markup follows it, and the value holds no tag before it.

The second is a guess: the key may be data, as in a script that writes XML. If a closer later turns up that
closes nothing, the tags balance after all, and the call is read again with each inner key paired to its closer.
"""

import re
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from .. import jsontext
from ..context import Tool
from ..jsontext import Json
from ..nearmiss import meant_key
from ..rules import Rule
from ..schema import Schema
from . import dialects, json_calls
from .cursor import Parser, TextCursor
from .dialects import SPACE, TAGS, Tags
from .json_calls import CLOSER
from .markers import Markers, Token, marker
from .parse import BlockParse, NotACallError, excerpt, required


class _TagsBalanceError(Exception):
    """A key that was taken for the next parameter has turned out to be inside a value."""


class _Stop(Enum):
    VALUE_END = auto()
    KEY = auto()
    CALL_END = auto()
    CLOSER = auto()
    HEADER = auto()
    OPENER = auto()


KEYS = Markers(*((tags, tags.keys) for tags in TAGS))
NAME_END = marker(dialects.NAME_END)
_VALUE_END = marker(*(tags.value_end for tags in TAGS))
_NEXT_CALL = marker(
    *(wrapper.opener for wrapper in dialects.WRAPPERS if wrapper.closer),
    *(tags.header for tags in TAGS if not tags.wrapped),
    *dialects.MESSAGE_HEADERS,
)
_STOPS = {
    tags: Markers(
        (_Stop.VALUE_END, [tags.value_end]),
        (_Stop.KEY, tags.keys),
        (_Stop.CALL_END, [tags.call_end]),
        (_Stop.CLOSER, dialects.TAG_CLOSERS),
        (_Stop.HEADER, [f"{tags.header}(?={SPACE}<)"]),
        (_Stop.OPENER, [dialects.TAG_OPENER]),
    )
    for tags in TAGS
}
_NEXT_PAIRS = marker(f"{dialects.KEY_VALUE_PAIRS.header}(?={SPACE}<)")
_GAP = 32  # The most white space that stands between two tags.
_MISSPELT_CLOSER = marker(f"</parameter>{SPACE}</tool_call>")  # The first stands for `</function>`.
_CDATA = marker(r"<!\[CDATA\[")
_CDATA_END = {tags: marker(rf"\]\]>{SPACE}{tags.value_end}") for tags in TAGS if tags.xml_values}
_ATTRIBUTE = re.compile(r"""(\w+) ?= ?(?:"([^"]*)"|'([^']*)'|([^\s"']*[^\s"'/]))""")
_SENTENCE_GOES_ON = re.compile(r"\S \S|..[.,;:!?)]")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
_JSON_TYPES = {"number", "integer", "int", "float", "boolean", "bool", "null", "array", "list", "object", "dict"}


def attributes(token: Token[Any]) -> dict[str, str]:
    """What a tag says, whether by attributes or by its shape."""
    found = {name: _unescape("".join(value)) for name, *value in _ATTRIBUTE.findall(token["attributes"])}
    return token.groups | found


def name_in(token: Token[Any]) -> str:
    said = attributes(token)
    return (said.get("name") or said.get("tool") or said.get("key") or "").strip()


def read_after_header(parse: BlockParse, header: Token[Any], rule: Rule) -> Parser[None]:
    tool = parse.tool(name_in(header))
    if header.text.endswith("/>"):
        parse.add(tool, {}, rule)
    else:
        yield from read_body(parse, tool, rule)


def read_body(parse: BlockParse, tool: Tool, rule: Rule, key: Token[Tags] | None = None) -> Parser[None]:
    """Read a call's arguments and its closer. `key` is the first key, if that is already read."""
    cursor = parse.cursor
    start = cursor.position
    if key := key or (yield from cursor.take(KEYS)):
        yield from _Parameters(parse, tool, rule).read(key)
    elif (yield from cursor.peek(json_calls.OBJECT)):
        arguments = yield from json_calls.read_arguments(parse)
        parse.add(tool, arguments, rule)
    elif (yield from _closes_empty_call(cursor, tool)):
        parse.add(tool, {}, rule)
    elif tool.freeform and not _SENTENCE_GOES_ON.match(cursor.between(cursor.position - 2, cursor.position + 1)):
        text = yield from _free_text(cursor, start)
        parse.add(tool, {"input": _unpad(text)}, rule)
    else:
        raise NotACallError


def _closes_empty_call(cursor: TextCursor, tool: Tool) -> Parser[bool]:
    """Out of habit, a model may close a value that it never opened."""
    if not (tool.schema.required or tool.freeform):
        yield from cursor.take(_VALUE_END)
    return bool((yield from cursor.take(CLOSER)))


def _free_text(cursor: TextCursor, start: int) -> Parser[str]:
    """Text with no key ends only at closers that no prose follows."""
    while True:
        end = required((yield from cursor.find(CLOSER))).start
        yield from _skip_closers(cursor, end)
        if (yield from _is_between_calls(cursor)):
            return cursor.between(start, end)


def _skip_closers(cursor: TextCursor, end: int) -> Parser[int]:
    while closer := (yield from cursor.take(CLOSER)):
        end = closer.end
    return end


def _is_between_calls(cursor: TextCursor) -> Parser[bool]:
    return not (yield from cursor.skip_space()) or bool((yield from cursor.peek(_NEXT_CALL)))


class _Parameters:
    """Reads keys and values up to the end of their call."""

    def __init__(self, parse: BlockParse, tool: Tool, rule: Rule) -> None:
        self._parse = parse
        self._cursor = parse.cursor
        self._tool = tool
        self._rule = rule
        self._arguments: Json = {}
        self._next_key: Token[Tags] | None = None
        self._end = 0
        self._closed = True  # False if the call ends with its last value.
        self._guessed_keys: list[Token[Tags]] = []  # Those that no sure closer comes before.
        self._closes_values = False  # An earlier value had its closer.
        self._pairs_tags = False  # This is the second reading.

    def read(self, first: Token[Tags]) -> Parser[None]:
        parse, start = self._parse, self._cursor.position
        parse.begun = parse.raw_values = True
        refusal, calls = parse.refusal, parse.calls
        try:
            yield from self._read_values(first)
        except _TagsBalanceError:
            parse.refusal, parse.calls = refusal, calls
            self._arguments, self._guessed_keys, self._pairs_tags = {}, [], True
            self._cursor.seek(start)
            yield from self._read_values(first)
            if not self._has_required_keys(first):
                self._refuse_two_readings(first)
        parse.add(self._tool, self._arguments, self._rule, closed=self._closed)
        parse.end = self._end

    def _read_values(self, first: Token[Tags]) -> Parser[None]:
        self._next_key = first
        while key := self._next_key:
            self._next_key = None
            raw = yield from self._value(key)
            if raw is not None:
                self._store(key, raw)

    def _store(self, key: Token[Tags], raw: str) -> None:
        name, schema = name_in(key), self._tool.schema.member(self._declared(key))
        value = raw if self._tool.freeform or self._parse.refusal else _typed(raw, attributes(key), schema)
        if not jsontext.same(self._arguments.setdefault(name, value), value):
            self._parse.refuse(Rule.MARKUP_AMBIGUOUS, f"The call gives {excerpt(name)} two values.")
        if self._is_guess(key) and not schema.admits_type_of(value):
            self._refuse_two_readings(key)

    def _declared(self, key: Token[Any]) -> str:
        return meant_key(name_in(key), self._tool.schema)

    def _is_guess(self, key: Token[Tags]) -> bool:
        """Whether the call would be as whole if `key` were a part of the value before it."""
        return key in self._guessed_keys[-1:] and self._declared(key) not in self._tool.schema.required

    def _refuse_two_readings(self, key: Token[Tags]) -> None:
        self._parse.refuse(Rule.MARKUP_AMBIGUOUS, f"The values can be parted in two ways at {excerpt(key.text)}.")

    def _value(self, key: Token[Tags]) -> Parser[str | None]:
        """The text of a value, or None if its key was only a stutter."""
        cursor, tags = self._cursor, key.kind
        if key["attributes"].endswith(('"/', " /")) and (yield from self._call_goes_on(key, key.end)):
            return ""
        if tags.xml_values and (opener := (yield from cursor.peek(_CDATA))):
            closer = required((yield from cursor.find(_CDATA_END[tags])))
            if not (yield from self._call_goes_on(key, closer.end)):
                raise NotACallError
            return cursor.between(opener.end, closer.start).replace("]]]]><![CDATA[>", "]]>")
        stop = yield from (self._paired_value_end if self._pairs_tags else self._value_end)(key)
        raw = cursor.between(key.end, stop.start)
        if stop.kind is _Stop.KEY and name_in(stop) == name_in(key):
            return None
        if stop.kind is not _Stop.VALUE_END and raw.endswith(dialects.DAMAGED_VALUE_END):
            raise NotACallError
        if stop.kind is _Stop.VALUE_END:
            self._closes_values = True
            if self._may_be_mentioned(key):
                self._refuse_two_readings(key)
        if tags.padded or self._rule is Rule.MARKUP_FUNCTION_XML:
            return _unpad(raw)
        return _unescape(raw) if tags.xml_values else raw

    def _may_be_mentioned(self, key: Token[Tags]) -> bool:
        """In `grep '<parameter=note>' f</parameter>`, nothing shows whose closer that is: any text fits a string."""
        is_text = "string" in self._tool.schema.member(self._declared(key)).types
        return self._is_guess(key) and is_text and not key.kind.wrapped and not self._follows_tag_or_line(key)

    def _follows_tag_or_line(self, key: Token[Tags]) -> bool:
        return self._cursor.between(max(key.start - _GAP, 0), key.start).rstrip(" \t").endswith(("\n", ">"))

    def _paired_value_end(self, key: Token[Tags]) -> Parser[Token[_Stop]]:
        open_keys = 0
        while True:
            stop = required((yield from self._cursor.find(_STOPS[key.kind])))
            if stop.kind is _Stop.KEY:
                open_keys += 1
            elif stop.kind is _Stop.VALUE_END and open_keys:
                open_keys -= 1
            elif stop.kind is _Stop.VALUE_END and (yield from self._call_goes_on(key, stop.end)):
                return stop

    def _value_end(self, key: Token[Tags]) -> Parser[Token[_Stop]]:
        inner_key = False  # The value has a key of its own open, as XML often has.
        holds_markup = False  # A call's closer in it may well be data too.
        while True:
            stop = required((yield from self._cursor.find(_STOPS[key.kind])))
            if key["unopened"] and not holds_markup and self._lacks_value(key, stop):
                raise NotACallError
            match stop.kind:
                case _Stop.HEADER:
                    yield from self._skip_inner_calls(key.kind, stop)
                case _Stop.KEY if self._is_next_key(key, stop):
                    self._next_key = Token(key.kind, stop.text, stop.start, stop.end, stop.groups)
                    if name_in(stop) != name_in(key):
                        self._guessed_keys.append(self._next_key)
                    return stop
                case _Stop.VALUE_END:
                    if (yield from self._call_goes_on(key, stop.end, doubtful=inner_key)):
                        return stop
                    if self._guessed_keys and not inner_key:
                        raise _TagsBalanceError
                case _Stop.CALL_END | _Stop.CLOSER if not holds_markup:
                    if (yield from self._ends_call(key, stop)):
                        return stop
                    continue
            holds_markup = True
            inner_key = stop.kind is _Stop.KEY or (inner_key and stop.kind is not _Stop.VALUE_END)

    def _lacks_value(self, key: Token[Tags], stop: Token[_Stop]) -> bool:
        """Whether other markup follows a key at once, with neither of a value's tags."""
        if stop.kind is _Stop.VALUE_END or name_in(stop) == name_in(key) or stop.start - key.end > _GAP:
            return False
        return not self._cursor.between(key.end, stop.start).strip()

    def _skip_inner_calls(self, tags: Tags, header: Token[_Stop]) -> Parser[None]:
        """A value may hold whole calls, as a file about tools does."""
        depth = int((yield from self._opens_inner_call(header)))
        while depth:
            stop = required((yield from self._cursor.find(_STOPS[tags])))
            if stop.kind is _Stop.HEADER:
                depth += yield from self._opens_inner_call(stop)
            depth -= stop.kind is _Stop.CALL_END

    def _opens_inner_call(self, header: Token[_Stop]) -> Parser[bool]:
        if not (self._parse.is_offered(name_in(header)) or self._starts_line(header)):
            return False
        yield from self._cursor.take(NAME_END)
        yield from self._cursor.skip_space()
        return bool((yield from self._cursor.peek(KEYS)) or (yield from self._cursor.peek(CLOSER)))

    def _call_goes_on(self, key: Token[Tags], end: int, *, doubtful: bool = False) -> Parser[bool]:
        """Whether another key or the end of the call follows the value closer that ends at `end`.

        It is `doubtful` if the value has a key of its own open, which it may close instead.
        """
        cursor, self._end = self._cursor, end
        yield from cursor.skip_space()
        if following := (yield from cursor.peek(KEYS)):
            if self._is_unused(following) or (following.kind is key.kind and not doubtful):
                self._next_key, cursor.position = following, following.end
                self._guessed_keys += [following] if doubtful else []
            return self._next_key is not None
        may_be_misspelt = not (doubtful or self._guessed_keys)
        if not ((yield from cursor.take(CLOSER)) or (may_be_misspelt and (yield from cursor.take(_MISSPELT_CLOSER)))):
            if doubtful or not self._has_required_keys(key) or not (yield from self._ends_unclosed()):
                return False
            self._closed = False
            return True
        self._end = cursor.position
        if doubtful:
            self._end = yield from _skip_closers(cursor, self._end)
            return (yield from _is_between_calls(cursor))
        return True

    def _has_required_keys(self, last: Token[Tags]) -> bool:
        schema = self._tool.schema
        return schema.required <= {meant_key(name, schema) for name in (*self._arguments, name_in(last))}

    def _ends_unclosed(self) -> Parser[bool]:
        """Whether the text ends here or in half of a closer, or the next call starts here."""
        cursor = self._cursor
        rest = cursor.between(cursor.position, cursor.position + 2)
        if cursor.ran_out and rest in ("", "</"):
            self._end = cursor.position = len(cursor)
            return True
        return bool((yield from cursor.peek(_NEXT_PAIRS)))

    def _ends_call(self, key: Token[Tags], closer: Token[_Stop]) -> Parser[bool]:
        """Whether `closer` ends a call whose last value has lost its own closer."""
        cursor = self._cursor
        self._end = yield from _skip_closers(cursor, closer.end)
        if self._end > closer.end:
            return not (yield from cursor.peek(_VALUE_END))
        # A model that has closed its other values, and opened a wrapper, has not lost two closers. It was cut off.
        is_in_wrapper = self._parse.core > self._parse.start and not key.kind.wrapped
        if closer.kind is _Stop.CALL_END and is_in_wrapper and self._closes_values:
            return False
        return self._is_well_placed(key, closer) and (yield from _is_between_calls(cursor))

    def _is_next_key(self, key: Token[Tags], candidate: Token[_Stop]) -> bool:
        name = name_in(candidate)
        if name == name_in(key):
            return candidate.start - key.end <= 1 and not self._cursor.between(key.end, candidate.start).strip()
        return self._is_unused(candidate) and self._is_well_placed(key, candidate)

    def _is_unused(self, key: Token[Any]) -> bool:
        return self._declared(key) in self._tool.schema.keys and name_in(key) not in self._arguments

    def _is_well_placed(self, key: Token[Tags], token: Token[_Stop]) -> bool:
        """After a padded value, markup starts a line."""
        padded = key.kind.padded and self._cursor.between(key.end, key.end + 1) == "\n"
        return not padded or self._starts_line(token)

    def _starts_line(self, token: Token[_Stop]) -> bool:
        return self._cursor.between(token.start - 1, token.start) == "\n"


def _typed(raw: str, said: dict[str, str], schema: Schema) -> Any:
    """A type that the markup states beats the schema's."""
    if said.get("string") == "true" or said.get("type") in ("string", "str"):
        return raw
    if said.get("string") == "false" or said.get("type") in _JSON_TYPES:
        with suppress(ValueError):
            return jsontext.loads(raw)
    return schema.read(raw)


def _unpad(raw: str) -> str:
    newline = "\r\n" if raw.startswith("\r\n") else "\n"
    return raw.removeprefix(newline).removesuffix(newline) if raw.startswith(newline) else raw


def _unescape(text: str) -> str:
    if "&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    return text
