"""Calls written as literals: `call:f{key:value}`, and Python's `[f(key=value)]`.

Python's own parser is not used: it cannot wait for more text, rejects `my-tool(from=1)`, and warns.
"""

import re
from typing import Any

from .. import escapes, jsontext
from ..context import Tool
from ..jsontext import Json
from ..nearmiss import meant_key
from ..rules import Rule
from ..schema import Schema
from . import json_calls
from .cursor import Parser
from .dialects import NAME, SPACE, STRING_DELIMITERS
from .json_calls import CLOSER, COMMA
from .markers import marker
from .parse import BlockParse, NotACallError, check_depth, excerpt, required

_DELIMITERS = {delimiter: marker(re.escape(delimiter)) for delimiter in STRING_DELIMITERS}
_DELIMITER = marker(*map(re.escape, STRING_DELIMITERS))
_QUOTE = marker('r?"""', "r?'''", "r?[\"']")
_BRACKET = marker(r"[\[({]")
_CLOSERS = {"[": marker(r"\]"), "(": marker(r"\)"), "{": marker(r"\}")}
_BARE_KEY = marker(r"""[^\s:=,{}\[\]()<>"'][^\n:=,{}\[\]()<>"']{0,127}+(?=[:=])""")
_KEY_END = marker("[:=]")
_WORD_END = marker(r"[^\w.+-]")
_BARE_TEXT_END = {"{": marker("[,{}]"), "[": marker(r"[,{}\[\]]"), "(": marker(r"[,{}()]")}
# Where the schema says that it is a string, a comma ends it only if a key or the closing brace may follow.
_STRIPPED_STRING_END = marker("[{}]", rf",(?=(?:{SPACE}\}}|[^,:={{}}]{{1,160}}+[:=]))")
_LIST = marker(r"\[")
_FUNCTION = marker(rf"(?P<name>{NAME})\(")
_ANOTHER_FUNCTION = marker(rf"[,;]?{SPACE}(?P<name>{NAME})\(")
_OBJECT_IN_PARENTHESES = marker(r"\((?=\{)")
_NO_WORD = object()


def read_notation(parse: BlockParse, name: str) -> Parser[None]:
    cursor = parse.cursor
    tool = parse.tool(name)
    parenthesised = yield from cursor.take(_OBJECT_IN_PARENTHESES)
    bracket = yield from parse.expect(_BRACKET)
    parse.begun = True
    arguments = yield from _Literals(parse, bare_text=True).members(bracket.text, tool.schema, 1)
    if parenthesised:
        yield from parse.expect(_CLOSERS["("])
    parse.add(tool, arguments, Rule.MARKUP_OBJECT_NOTATION)
    if not parse.marked and (yield from cursor.peek(CLOSER)):
        parse.marked = True  # Only the opener was lost.


def read_python(parse: BlockParse) -> Parser[None]:
    """Read a list of calls, or calls one after another."""
    cursor = parse.cursor
    listed = yield from cursor.take(_LIST)
    function = yield from cursor.take(_FUNCTION)
    required(function)
    while function:
        tool = parse.tool(function["name"])
        parse.add(tool, (yield from read_parenthesised(parse, tool)), Rule.MARKUP_PYTHONIC)
        function = yield from cursor.take(_ANOTHER_FUNCTION)
    if listed:
        yield from cursor.take(COMMA)
        parse.end = (yield from parse.expect(_CLOSERS["["])).end


def read_parenthesised(parse: BlockParse, tool: Tool) -> Parser[Json]:
    """Read keyword arguments, or one JSON object, and the closing parenthesis."""
    yield from parse.cursor.skip_space()
    if not (yield from parse.cursor.peek(json_calls.OBJECT)):
        return (yield from _Literals(parse, bare_text=False).members("(", tool.schema, 1))
    arguments = yield from json_calls.read_arguments(parse)
    yield from parse.expect(_CLOSERS["("])
    return arguments


class _Literals:
    """A recursive-descent parser. With `bare_text`, a string may have lost its delimiters.

    Such a string is taken to end at the next comma or bracket. It could as well go on, so what follows it must be
    sure to be something else: the closing bracket, or a key that the schema expects. If not, the call is refused.
    """

    def __init__(self, parse: BlockParse, *, bare_text: bool) -> None:
        self._parse = parse
        self._cursor = parse.cursor
        self._bare_text = bare_text
        self._unbounded: str | None = None  # The last value, if it was such a string: what follows could be part of it.

    def members(self, bracket: str, schema: Schema, depth: int) -> Parser[Json]:
        members: Json = {}
        while (yield from self._has_more(bracket, first=not members)):
            key = yield from self._string()
            if key is None:
                key = (yield from self._parse.expect(_BARE_KEY)).text.rstrip()
            yield from self._parse.expect(_KEY_END)
            self._parse.begun = True
            if key in members or self._may_be_text(key, schema):
                self._refuse(key)
            members[key] = yield from self._value(bracket, schema.member(meant_key(key, schema)), depth)
        return members

    def _may_be_text(self, key: str, schema: Schema) -> bool:
        """Whether `key` could be more of the string before it. A phrase can hold anything; a lone word cannot."""
        if self._unbounded is None:
            return False
        return key not in (schema.required if len(self._unbounded.split()) > 1 else schema.keys)

    def _items(self, bracket: str, schema: Schema, depth: int) -> Parser[list[Any]]:
        items: list[Any] = []
        while (yield from self._has_more(bracket, first=not items)):
            if items and self._unbounded is not None:
                self._refuse(str(items[-1]))
            items.append((yield from self._value(bracket, schema.item(len(items)), depth)))
        if bracket == "(" and len(items) == 1:  # It may be a value in parentheses, not a tuple.
            raise NotACallError
        return items

    def _has_more(self, bracket: str, *, first: bool) -> Parser[bool]:
        comma = None if first else (yield from self._cursor.take(COMMA))
        if (yield from self._cursor.take(_CLOSERS[bracket])):
            if comma and self._unbounded is not None:
                self._refuse(",")
            self._unbounded = None
            return False
        if not (first or comma):
            raise NotACallError
        return True

    def _value(self, container: str, schema: Schema, depth: int) -> Parser[Any]:
        start = self._cursor.position
        self._unbounded = None
        if (text := (yield from self._string())) is not None:
            return text
        # Once delimiters are stripped, only the schema knows that `[a]` or `007` was a string.
        is_text = self._bare_text and not self._parse.marked and schema.types == {"string"}
        if not is_text and (bracket := (yield from self._cursor.take(_BRACKET))):
            check_depth(depth + 1)
            read = self.members if bracket.text == "{" else self._items
            return (yield from read(bracket.text, schema, depth + 1))
        return (yield from self._unquoted_value(start, container, schema, is_text=is_text))

    def _unquoted_value(self, start: int, container: str, schema: Schema, *, is_text: bool) -> Parser[Any]:
        if is_text and container == "{":
            ends = _STRIPPED_STRING_END
        else:
            ends = _BARE_TEXT_END[container] if self._bare_text else _WORD_END
        stop = required((yield from self._cursor.find(ends)))
        self._cursor.position = stop.start
        raw = self._cursor.between(start, stop.start)
        if not is_text and (value := _word(raw.strip())) is not _NO_WORD:
            may_be_text = self._bare_text and not self._parse.marked and "string" in schema.types
            return schema.read(raw) if may_be_text else value
        if not self._bare_text or _DELIMITER.whole.search(raw):
            raise NotACallError
        self._unbounded = raw
        return raw

    def _string(self) -> Parser[str | None]:
        cursor = self._cursor
        if opener := (yield from cursor.take(_DELIMITER)):
            self._parse.marked = True
            closer = required((yield from cursor.find(_DELIMITERS[opener.text])))
            return cursor.between(opener.end, closer.start)
        if opener := (yield from cursor.take(_QUOTE)):
            text = cursor.between(opener.end, (yield from json_calls.skip_string(cursor, opener.text.lstrip("r"))))
            return text if opener.text[0] == "r" else self._unescape(text)
        return None

    def _unescape(self, body: str) -> str:
        try:
            return jsontext.python_string(self._parse.respell_escapes(body, escapes.PYTHON))
        except ValueError:
            raise NotACallError from None

    def _refuse(self, place: str) -> None:
        self._parse.refuse(Rule.MARKUP_AMBIGUOUS, f"The arguments can be read in two ways at {excerpt(place)}.")


def _word(text: str) -> Any:
    try:
        return jsontext.loads(jsontext.PYTHON_WORDS.get(text, text))
    except ValueError:
        return _NO_WORD
