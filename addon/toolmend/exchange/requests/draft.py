"""A request while it is being fixed: its turns, calls, results and tools, and what has changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...jsontext import Json
from .layouts import Layout
from .memory import ScopeMemory
from .nodes import Node, Root

_LISTED = 6


class ToolName(NamedTuple):
    namespace: str
    name: str


@dataclass
class Changes:
    """Where one fix changed the request. It holds JSON paths only, so it can be posted."""

    paths: list[str] = field(default_factory=list)  # The first few.
    count: int = 0

    def __str__(self) -> str:
        more = self.count - len(self.paths)
        return ", ".join(dict.fromkeys(self.paths)) + (f" and {more} more" if more else "")


class Draft:
    def __init__(self, body: Json, layout: Layout, memory: ScopeMemory) -> None:
        self.body, self.layout, self.memory = Root(body, self._record), layout, memory
        self.changes = Changes()
        self.aliases: dict[str, ToolName] = {}  # The client's name for each tool that was renamed or retyped.
        self.stubs: frozenset[str] = frozenset()
        self._entries: list[Node] | None = None
        self._origins: list[int] | None = None  # Each entry's position in the client's history, once they differ.

    @property
    def entries(self) -> list[Node]:
        if self._entries is None:
            self._entries = self.body.children(self.layout.history)
        return self._entries

    def role(self, entry: Node) -> str:
        return self.layout.role(entry.value)

    def entries_of(self, *roles: str) -> list[Node]:
        return [entry for entry in self.entries if self.layout.role(entry.value) in roles]

    def calls(self, entries: list[Node] | None = None) -> list[Node]:
        """The calls in some entries, or in all the assistant's."""
        entries = self.entries_of("assistant") if entries is None else entries
        return [call for entry in entries for call in self.layout.calls(entry)]

    def results(self) -> list[Node]:
        return [result for entry in self.entries for result in self.layout.results(entry)]

    def tools(self) -> Iterator[Node]:
        """Each entry of a list of tools, and each member of a namespace."""
        for holder in self.layout.tool_holders(self.body):
            for tool in holder.children("tools"):
                yield tool
                yield from tool.children("tools")

    def definitions(self) -> list[Node]:
        """For each tool, the object that holds its name and its schema."""
        return [self.layout.inner(tool) for tool in self.tools() if tool.value.get("type") != "namespace"]

    def chosen(self) -> list[Node]:
        """The tools that `tool_choice` names."""
        choice = self.body.child("tool_choice")
        return ((choice.child("allowed_tools") or choice).children("tools") or [choice]) if choice else []

    def rewrite(self, entries: list[Node]) -> None:
        """Give the history these entries. A history with anything but objects in it is not ours to reorder."""
        history, values = self.layout.history, [entry.value for entry in entries]
        if self.entries and len(self.entries) == len(self.body.value[history]) and values != self.body.value[history]:
            self._origins = [self._origin(entry.path[1]) for entry in entries]
            self.body.value[history], self._entries = values, None
            if not self.changes.count:
                self.body.report(history)

    def rename(self, old: ToolName, new: str) -> None:
        earlier = None if old.namespace else self.aliases.pop(old.name, None)
        self.aliases[new] = earlier or old

    def _origin(self, position: str | int) -> int:
        return self._origins[int(position)] if self._origins else int(position)

    def _record(self, node: Node, keys: tuple[str, ...]) -> None:
        self.changes.count += 1
        if self.changes.count <= _LISTED:
            path = [*node.path, *keys]
            if len(path) > 1 and path[0] == self.layout.history:
                path[1] = self._origin(path[1])
            spelled = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
            self.changes.paths.append("".join(spelled)[1:])
