"""Whether the arguments that the client got say what the upstream said.

None of this uses the code that repairs arguments, whose mistakes it is here to find.
"""

import json
import re
from typing import Any

from ... import jsontext
from .evidence import Key, leaves, unescaped

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_STARTS_VALUE = re.compile(r"""(?:^|[">:=\[\](){},|`▁-▟]) *\Z""")
_ENDS_VALUE = re.compile(r""" *(?:\Z|["<\[\](){},|`]|\w+=)""")
_TAG = re.compile(r"<[^<>]*>")
_SEPARATORS = re.compile(r"[\W_]+")
_LONGEST_NAME = 200
_NAME = re.compile(rf"[\w .-]{{1,{_LONGEST_NAME}}}")
_LOOKBEHIND = 200


def folded(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


def spelling_of(name: str) -> re.Pattern[str]:
    """Matches a name in any case and with any separators, but not as a part of a longer word."""
    letters = r"[\W_]{0,3}".join(map(re.escape, _SEPARATORS.sub("", name)[:_LONGEST_NAME])) or re.escape(name)
    return re.compile(rf"(?<![a-z0-9])(?<![a-z0-9]_){letters}(?!_?[a-z0-9])", re.IGNORECASE)


def is_respelling(sent: Any, got: Any) -> bool:
    """Whether two parsed values differ only as repairs may make them: in types, keys' spelling, nulls and lists."""
    if jsontext.same(sent, got):
        return True
    if isinstance(sent, dict) and isinstance(got, dict):
        return _has_same_members(sent, got)
    if isinstance(got, list) and len(got) == 1 and is_respelling(sent, got[0]):
        return True
    if isinstance(sent, list) and isinstance(got, list):
        return len(sent) == len(got) and all(map(is_respelling, sent, got))
    if isinstance(sent, str) != isinstance(got, str):
        text, value = (sent, got) if isinstance(sent, str) else (got, sent)
        return _is_spelt_by(text, value)
    return False


def _has_same_members(sent: dict[str, Any], got: dict[str, Any]) -> bool:
    renamed = {folded(key): key for key in got.keys() - sent.keys()}
    matched = 0
    for key, value in sent.items():
        new_key = key if key in got else renamed.pop(folded(_without_markup(key)), None)
        if new_key is not None and is_respelling(value, got[new_key]):
            matched += 1
        elif new_key is not None or value not in (None, "null", "None"):
            return False
    return matched == len(got)


def _without_markup(key: str) -> str:
    """A server's parser may leave tags in a key, and the tool's name before them."""
    return next((word for word in reversed(_TAG.split(key)) if word.strip()), key)


def _is_spelt_by(text: str, value: Any) -> bool:
    try:
        return is_respelling(json.loads(text, strict=False), value)
    except (ValueError, RecursionError):
        return bool(text.strip()) and stands_in(value, unescaped(text))


def stands_in(value: Any, source: str, start: int = 0) -> bool:
    """Whether each key and value stands whole, and in order, in an `unescaped` text of any notation."""
    position: int | None = start
    for leaf in leaves(value):
        if position is not None:
            position = _end_of(leaf, source, position)
    return position is not None


def _end_of(leaf: Any, source: str, start: int) -> int | None:
    if isinstance(leaf, Key) and _NAME.fullmatch(leaf):
        found = spelling_of(unescaped(leaf)).search(source, start)
    elif isinstance(leaf, Key):
        found = re.compile(re.escape(unescaped(leaf))).search(source, start)
    elif isinstance(leaf, str):
        return _end_of_string(unescaped(leaf).strip('" '), source, start)
    elif leaf is None or isinstance(leaf, bool):
        found = re.compile("null|none" if leaf is None else str(leaf), re.IGNORECASE).search(source, start)
    else:
        found = next((match for match in _NUMBER.finditer(source, start) if _is_number(match[0], leaf)), None)
    return found.end() if found else None


def _is_number(digits: str, number: float) -> bool:
    return digits == str(number) or float(digits.replace("_", "")) == number


def _end_of_string(text: str, source: str, start: int) -> int | None:
    """A string must stand between two delimiters, or else it could be the half of a longer one."""
    if not text:
        return start
    while (start := source.find(text, start)) >= 0:
        end = start + len(text)
        if _ENDS_VALUE.match(source, end) and _STARTS_VALUE.search(source[max(0, start - _LOOKBEHIND) : start]):
            return end
        start += 1
    return None
