"""JSON as models and servers write it: strict reading, lossless mending and compact writing."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from . import escapes, limits

type Json = dict[str, Any]

_DOUBLE_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_SINGLE_QUOTED = r"'(?:[^'\\]++|\\.)*+'"
_STRUCTURE = re.compile(rf"""{_DOUBLE_QUOTED}|{_SINGLE_QUOTED}|[{{}}\[\]"']""", re.DOTALL)
_LOOSE_TOKEN = re.compile(
    rf"""{_DOUBLE_QUOTED} | {_SINGLE_QUOTED}
      | ["'].*                              # A string that never closes, so that nothing in it is touched.
      | (?<![\[{{,\s])\s*+,(?=\s*+[}}\]])   # A comma between a value and a closing bracket.
      | \b[A-Za-z_]\w*+(\s*+:)?             # A bare word, which a colon makes a key.
    """,
    re.DOTALL | re.VERBOSE,
)
_STRING = re.compile(f"{_DOUBLE_QUOTED}|{_SINGLE_QUOTED}|[\"'].*", re.DOTALL)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89abAB]")
PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_CONTROL = re.compile(r"[\x00-\x1f]")
_GAP = re.compile(r"[\s,:]*")


def _finite(digits: str) -> float:
    number = float(digits)
    return number if math.isfinite(number) else _refuse(digits)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


_strict = json.JSONDecoder(parse_float=_finite, parse_constant=_refuse)
LENIENT = json.JSONDecoder(strict=False)  # It takes raw control characters, `NaN` and `Infinity`.
_as_javascript = json.JSONDecoder(parse_int=float)
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_is_object = dict.__instancecheck__  # `isinstance` for `filter`, which runs over whole conversations.


def loads(text: str, decoder: json.JSONDecoder = _strict) -> Any:
    """Parse what every client would parse. Raises ValueError, or LimitError if it nests too deeply."""
    try:
        value = decoder.decode(text)
    except RecursionError:
        raise limits.LimitError("JSON nesting", limits.JSON_DEPTH) from None
    if len(text) > 2 * limits.JSON_DEPTH and text.count("{") + text.count("[") > limits.JSON_DEPTH:
        _check_depth(value)
    return value


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise limits.LimitError("JSON nesting", limits.JSON_DEPTH)


def dumps(value: Any) -> str:
    text = _encode(value)
    if text.isascii():
        return text
    # Clients that read a stream with `str.splitlines` would cut an event at these three.
    return text.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def to_bytes(value: Any) -> bytes:
    """UTF-8 JSON. Half of a surrogate pair, which a server may end a delta with, stays an escape."""
    return dumps(value).encode("utf-8", "backslashreplace")


def object_in(text: str, decoder: json.JSONDecoder = _strict) -> Json | None:
    """The object that `text` spells, if it spells one."""
    try:
        value = loads(text, decoder)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def starts_with_value(text: str) -> bool:
    try:
        _strict.raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return False
    return True


def value_end(text: str, start: int) -> int | None:
    """Where the object, array or string that opens at `start` ends, or None if it never does."""
    depth = 0
    for match in _STRUCTURE.finditer(text, start):
        token = match[0]
        if token in ('"', "'"):
            return None
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        if depth <= 0:
            return match.end()
    return None


class Member(NamedTuple):
    """A key and its value, and where each stands in the text of their object."""

    key: str
    key_start: int
    key_end: int
    value: Any
    start: int
    end: int


def members(text: str) -> Iterator[Member]:
    """The members in the text of a valid object."""
    keys_and_values = items(text)
    for key, value in zip(keys_and_values, keys_and_values, strict=True):
        yield Member(*key, *value)


def items(text: str) -> Iterator[tuple[Any, int, int]]:
    """Each value directly inside the text of a valid array or object, with its start and end."""
    end = skip(_GAP, text, 0) + 1
    while text[start := skip(_GAP, text, end)] not in "]}":
        value, end = _strict.raw_decode(text, start)
        yield value, start, end


def skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    """The position after whatever `pattern` matches at `start`."""
    match = pattern.match(text, start)
    return match.end() if match else start


def escape_controls(text: str) -> str:
    return _CONTROL.sub(lambda match: _encode(match[0])[1:-1], text)


def mend(text: str) -> str:
    """Respell raw control characters, trailing commas, bare keys and Python's quotes and words as JSON.

    No bracket or quote is ever added to close something, so what was cut still does not parse.
    """
    return _LOOSE_TOKEN.sub(_respell, text)


def loads_mended(text: str) -> Any:
    """Parse `text` as it is or, failing that, mended. Raises as `loads` does."""
    try:
        return loads(text)
    except ValueError:
        return loads(mend(text))


def _respell(match: re.Match[str]) -> str:
    token = match[0]
    if token[0] == '"':
        return escape_controls(token)
    if token[0] == "'":
        return _respell_python_string(token)
    if token[-1] == ",":
        return token[:-1]
    if match[1]:
        return f'"{token.removesuffix(match[1])}"{match[1]}'
    return PYTHON_WORDS.get(token, token)


def _respell_python_string(token: str) -> str:
    if not re.fullmatch(_SINGLE_QUOTED, token, re.DOTALL):
        return token
    try:
        return dumps(python_string(token[1:-1]))
    except ValueError:
        return token


def python_string(body: str) -> str:
    """Decode the text between a Python string's quotes. Raises ValueError if it has an unknown escape."""
    if "\\" not in body:
        return body
    if escapes.PYTHON.has_unknown(body):
        raise ValueError("unknown escape")
    decoded = body.encode("latin-1", "backslashreplace").decode("unicode_escape")
    if _SURROGATE_ESCAPE.search(body):  # A model that thinks in JSON writes one character as a pair of them.
        return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return decoded


def mend_escapes(text: str) -> str:
    """Double each backslash in a string that is a character. Raises ValueError if one has two readings."""
    return _STRING.sub(_respell_escapes, text) if "\\" in text else text


def _respell_escapes(string: re.Match[str]) -> str:
    token = string[0]
    language = escapes.JSON if token[0] == '"' else escapes.PYTHON
    return token[0] + language.respell(token[1:-1]) + token[1:][-1:]


def same(left: Any, right: Any) -> bool:
    """Equality of JSON values, in which `true` is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def agree(left: str, right: str) -> bool:
    """Whether two texts are the same, or spell the same object."""
    return left == right or ((value := object_in(left)) is not None and same(value, object_in(right)))


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    return [*filter(_is_object, value)] if isinstance(value, list) else []


def as_one_or_more_objects(value: Any) -> list[Json]:
    """Some servers leave out the list round a single object."""
    return as_objects([value] if isinstance(value, dict) and value else value)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int | None:
    return value if type(value) is int else None


def canonical(text: str) -> str:
    """One spelling for all the ways in which clients rewrite a JSON text. Other text stays as it is."""
    try:
        return json.dumps(loads(text, _as_javascript), sort_keys=True)
    except (ValueError, OverflowError, limits.LimitError):
        return text
