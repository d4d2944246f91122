"""Puts system messages where a server takes them, and roles in the order that it wants."""

from itertools import groupby, takewhile

from ....jsontext import Json, as_text
from ..draft import Draft
from ..layouts import Layout, is_text, parts_of
from ..nodes import Node

ASSISTANT_FILLER = "OK."
USER_FILLER = "(The conversation starts here.)"
_SYSTEM_ROLES = ("system", "developer")


def developer_to_system(draft: Draft) -> None:
    _recast(draft.entries_of("developer"), "system")


def system_to_developer(draft: Draft) -> None:
    if draft.layout.has_developer_role:
        _recast(draft.entries_of("system"), "developer")


def system_to_user(draft: Draft) -> None:
    _recast(draft.entries_of(*_SYSTEM_ROLES), "user")


def place_system_first(draft: Draft) -> None:
    """Later messages stay where they stand: to hoist one would change the prefix that the server has cached."""
    layout, body = draft.layout, draft.body
    is_start = not layout.is_continued(body.value)
    leading = list(takewhile(lambda entry: is_start and draft.role(entry) in _SYSTEM_ROLES, draft.entries))
    _recast(draft.entries_of(*_SYSTEM_ROLES)[len(leading) :], "user")

    top = [{"role": "system", "content": body.value[layout.system]}] if body.value.get(layout.system) else []
    belongs_on_top = layout.system == "system"
    if not leading or (len(top) + len(leading) == 1 and not belongs_on_top):
        return
    merged = _merged([*top, *(entry.value for entry in leading)], layout) | {"role": "system"}
    rest = draft.entries[len(leading) :]
    for entry in leading:
        entry.report()
    # `instructions` is only ever text, and a server that keeps the history does not keep it.
    fits_on_top = top and isinstance(merged["content"], str) and not layout.may_be_continued(body.value)
    if belongs_on_top or fits_on_top:
        body.set(layout.system, merged["content"])
        draft.rewrite(rest)
    else:
        body.remove(layout.system)
        draft.rewrite([leading[0].beside(merged), *rest])


def merge_neighbours(draft: Draft) -> None:
    def speaker(entry: Node) -> object:
        role = entry.value.get("role")
        return role if role in ("user", "assistant") else entry

    entries = []
    for _, group in groupby(draft.entries, speaker):
        first, *others = group
        for entry in others:
            entry.report()
        values = [entry.value for entry in (first, *others)]
        entries.append(first.beside(_merged(values, draft.layout)) if others else first)
    draft.rewrite(entries)


def fill_missing_turns(draft: Draft) -> None:
    """The assistant answers a result before the user speaks, and the user speaks first."""
    layout, entries = draft.layout, []
    previous = "user" if layout.is_continued(draft.body.value) else None
    for entry in layout.split(draft.entries):
        role = draft.role(entry)
        if (previous, role) in (("tool", "user"), (None, "assistant")):
            filler = ("assistant", ASSISTANT_FILLER) if previous else ("user", USER_FILLER)
            entries.append(entry.beside(layout.new_message(*filler)))
            entry.report()
        entries.append(entry)
        previous = role if role and role not in _SYSTEM_ROLES else previous
    draft.rewrite(layout.join(entries))


def _recast(entries: list[Node], role: str) -> None:
    for entry in entries:
        entry.set("role", role)


def _merged(messages: list[Json], layout: Layout) -> Json:
    """One message with the content of all, and their calls, images and reasoning."""
    merged: Json = {}
    for message in messages:
        for key, value in message.items():
            if isinstance(value, list) and isinstance(merged.get(key), list):
                merged[key] += value
            elif not merged.get(key):
                merged[key] = list(value) if isinstance(value, list) else value
    if thoughts := [text for message in messages if (text := as_text(message.get(layout.reasoning_field)))]:
        merged[layout.reasoning_field] = "\n\n".join(thoughts)
    parts = [part for message in messages for part in parts_of(message, layout)]
    # Responses takes the assistant's text only as parts, and a part may say more than its text.
    is_item = "type" in merged and merged.get("role") == "assistant"
    is_plain = not is_item and all(is_text(part) and len(part) == 2 for part in parts)
    return merged | {"content": "\n\n".join(part["text"] for part in parts) if is_plain else parts}
