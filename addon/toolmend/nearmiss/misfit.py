"""Says how arguments fail their schema."""

from collections.abc import Iterable
from typing import Any

from ..schema import Schema, type_of

_KEYS_SHOWN = 5
_KEY_CHARACTERS = 48


def describe_misfit(value: Any, schema: Schema, path: str = "") -> str | None:
    """One sentence on the first place where `value` does not fit, or None if it fits. It quotes no value."""
    if not schema.admits(value):
        return f"{f'`{path}`' if path else 'The call'} {_fault(value, schema)}."
    if isinstance(value, dict):
        prefix = f"{path}." if path else ""
        children = [(child, schema.member(key), prefix + key[:_KEY_CHARACTERS]) for key, child in value.items()]
    elif isinstance(value, list):
        children = [(child, schema.item(position), f"{path}[{position}]") for position, child in enumerate(value)]
    else:
        return None
    return next(filter(None, (describe_misfit(*child) for child in children)), None)


def _fault(value: Any, schema: Schema) -> str:
    if not schema.admits_type_of(value):
        return f"is of type {type_of(value)}, where the schema wants {' or '.join(sorted(schema.types))}"
    if not isinstance(value, dict):
        return "is none of the values that the schema allows"
    faults = []
    if missing := schema.required - value.keys():
        faults.append(f"lacks {_listed(missing)}")
    if undeclared := value.keys() - schema.keys:
        faults.append(f"has {_listed(undeclared)}, which the schema does not declare")
    return " and ".join(faults) or "fits none of the schema's alternatives"


def _listed(keys: Iterable[str]) -> str:
    return ", ".join(f"`{key[:_KEY_CHARACTERS]}`" for key in sorted(keys)[:_KEYS_SHOWN])
