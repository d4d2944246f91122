"""Gives tools and past calls names that every server takes."""

import re
from collections.abc import Iterator

from ..draft import Draft, ToolName
from ..memory import digest
from ..nodes import Node
from ..refusal import RefusalText

_SHORTEST_LIMIT, _USUAL_LIMIT = 24, 64
_ILLEGAL = re.compile(r"[^a-zA-Z0-9_-]")


def name_limit(refusal: RefusalText, draft: Draft) -> set[str]:
    return {str(refusal.limit(_SHORTEST_LIMIT, _USUAL_LIMIT))}


def rename_tools(draft: Draft, *limits: str) -> None:
    limit, new_names = min(map(int, limits)), dict[str, str]()
    for holder in draft.layout.tool_holders(draft.body):
        for function in map(draft.layout.inner, holder.children("tools")):
            old = function.text("name")
            if old and function.text("type") != "namespace" and (new := legal_name(old, limit)) != old:
                function.set("name", new_names.setdefault(old, new))
    for old, new in new_names.items():
        draft.rename(ToolName("", old), new)
    if new_names:
        for node, key in (*_past_names(draft), *((draft.layout.inner(chosen), "name") for chosen in draft.chosen())):
            if node.text(key) in new_names and not node.text("namespace"):
                node.set(key, new_names[node.text(key)])


def rename_past_calls(draft: Draft, *limits: str) -> None:
    limit, offered = min(map(int, limits)), {definition.text("name") for definition in draft.definitions()}
    for node, key in _past_names(draft):
        if not node.text(key) or node.text(key) not in offered:
            node.set(key, legal_name(node.text(key), limit))


def _past_names(draft: Draft) -> Iterator[tuple[Node, str]]:
    yield from ((draft.layout.inner(call), "name") for call in draft.calls())
    key = draft.layout.result_name
    yield from ((result, key) for result in draft.results() if result.value.get(key) is not None)


def legal_name(name: str, limit: int = _USUAL_LIMIT) -> str:
    is_legal = len(name) <= limit and name[:1].isalpha() and not _ILLEGAL.search(name)
    return name if is_legal else hashed_name(name, name, limit)


def hashed_name(name: str, identity: str, limit: int = _USUAL_LIMIT) -> str:
    """The hash keeps it apart from every other tool. A long name keeps its end too, which says what the tool does."""
    plain = _ILLEGAL.sub("_", name)
    plain = plain if plain[:1].isalpha() else f"tool_{plain}".rstrip("_")
    suffix = "_" + digest(identity).hex()[:8]
    room = limit - len(suffix)
    return (plain if len(plain) <= room else plain[: room // 2] + plain[room // 2 - room :]) + suffix
