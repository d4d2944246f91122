"""Finds the declared key that an undeclared one stands for."""

import re
from collections import Counter
from collections.abc import Collection

from ..schema import Schema
from ..spelling import fold

_LONGEST = 256
# A server's parser that loses its place leaves tags in the key, and perhaps the tool's name before them.
_IN_MARKUP = re.compile(
    r"""(?:(?:<tool_call>)?[\w.-]*+\s*+(?:<(?:arg|param)_key>|<parameter(?:\ ?=|\ name=)"?) | <\|"\|>)*+
        (?P<key>[^<>"]++)
        (?:"?>|<\|"\|>)? (?:\s*+</?(?:arg|param)_(?:key|value)>)*+
    """,
    re.VERBOSE,
)


def meant_key(key: str, schema: Schema) -> str:
    """The one declared key that `key` is a spelling of, or else `key` itself."""
    if key in schema.keys or len(key) > _LONGEST:
        return key
    in_markup = _IN_MARKUP.fullmatch(key)
    declared = schema.folded_keys.get(fold(in_markup["key"] if in_markup else key), [])
    if len(declared) != 1:
        return key
    # Where a schema invites other keys, as for environment variables, `PATH` beside an optional `path` is valid.
    is_valid = schema.invites_other_keys and declared[0] not in schema.required
    return key if is_valid else declared[0]


def renames(keys: Collection[str], schema: Schema) -> dict[str, str]:
    """The new name of each key that alone stands for a missing one."""
    meant = {key: meant_key(key, schema) for key in keys}
    claims = Counter(meant.values())
    return {key: declared for key, declared in meant.items() if declared != key and claims[declared] == 1}
