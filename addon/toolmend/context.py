"""What a request offers the model, in terms that are the same for every protocol."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from operator import attrgetter

from .schema import Schema
from .spelling import fold

_NAMESPACE_JOINERS = (".", "__", "_", "/", ":", "")


@dataclass(eq=False)
class Tool:
    name: str
    parameters: object = None  # Its JSON Schema.
    namespace: str = ""
    freeform: bool = False  # It takes one raw text, not a JSON object.

    @cached_property
    def schema(self) -> Schema:
        return Schema.of(self.parameters)


@dataclass(frozen=True)
class History:
    prompts: Sequence[str] = ()  # The texts of the user and of the tools, in order.
    call_ids: frozenset[str] = frozenset()


@dataclass(frozen=True)
class RequestContext:
    tools: Sequence[Tool] = ()
    permitted: frozenset[str] | None = None  # The names that `tool_choice` leaves, if it narrows them.
    json_format: bool = False
    read_history: Callable[[], History] = History
    aliases: Mapping[str, Tool] = field(default_factory=dict)  # The names that request fixes gave to tools.
    stubs: frozenset[str] = frozenset()  # Tools that a request fix declared, which the client does not have.

    @cached_property
    def history(self) -> History:
        """Read only when needed: a conversation is long, and a reply of plain text needs none of it."""
        return self.read_history()

    @cached_property
    def names(self) -> dict[str, Tool]:
        """Each spelling that can mean only one tool. A namespace may be joined on or left out."""
        plain = {tool.name: tool for tool in self.tools if not tool.namespace}
        meanings: dict[str, set[Tool]] = {}
        for tool in filter(attrgetter("namespace"), self.tools):
            for name in (tool.name, *(tool.namespace + glue + tool.name for glue in _NAMESPACE_JOINERS)):
                meanings.setdefault(name, set()).add(tool)
        return {name: tools.pop() for name, tools in meanings.items() if len(tools) == 1} | plain | {**self.aliases}

    @cached_property
    def folded_names(self) -> dict[str, set[Tool]]:
        """The tools that a name may mean without its case and separators, and with MCP's prefixes left out."""
        meanings: dict[str, set[Tool]] = {}
        full_names = [(f"{tool.namespace}__{tool.name}", tool) for tool in self.tools]
        for name, tool in (*full_names, *self.aliases.items()):
            parts = [part for part in name.split("__") if part]  # As in `mcp__server__tool`.
            for first in range(len(parts)):
                meanings.setdefault(fold("".join(parts[first:])), set()).add(tool)
        return meanings

    def find(self, name: str, namespace: str = "") -> Tool | None:
        """The tool with exactly this name. `nearmiss.resolve_name` is the lookup that forgives."""
        if namespace:
            tool = self.names.get(f"{namespace}.{name}") or self.names.get(name)
            return tool if tool and tool.namespace == namespace else None
        return self.names.get(name)

    def has_name_that_starts(self, start: str) -> bool:
        """Some models put `functions.` before a name."""
        starts = (start, start.removeprefix("functions."))
        return any(map(str.startswith, self.names, repeat(starts)))

    def permits(self, tool: Tool) -> bool:
        return self.permitted is None or tool.name in self.permitted
