"""What a request offers the model, in terms that are the same for every protocol."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .schema import Schema

_NAMESPACE_JOINERS = (".", "__", "_", "/", ":", "")
_ASKS_FOR_DATA = re.compile(
    r"\bas (?:data|json)\b|\b(?:do not|don.t|without) (?:run|call|execut)\w* (?:it|this|that|them|any)", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    schema: Schema = field(default_factory=Schema)
    namespace: str = ""
    freeform: bool = False  # It takes one raw text, not a JSON object.


@dataclass(frozen=True)
class History:
    prompts: Sequence[str] = ()  # The texts of the user and of the tools, in order.
    tool_results: Sequence[str] = ()
    call_ids: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Offer:
    tools: Sequence[Tool] = ()
    permitted: frozenset[str] | None = None  # The names that `tool_choice` leaves, if it narrows them.
    json_format: bool = False
    read_history: Callable[[], History] = History

    @cached_property
    def history(self) -> History:
        """Read only when needed: a conversation is long, and a reply of plain text needs none of it."""
        return self.read_history()

    @cached_property
    def wants_json(self) -> bool:
        """Whether the answer itself was asked for as JSON. Some clients say so only in the latest prompt."""
        return self.json_format or any(_ASKS_FOR_DATA.search(text[-1000:]) for text in self.history.prompts[-1:])

    @cached_property
    def names(self) -> dict[str, Tool]:
        """Each spelling that can mean only one tool. A namespace may be joined on or left out."""
        meanings: dict[str, set[Tool]] = {}
        for tool in self.tools:
            if tool.namespace:
                for name in (tool.name, *(tool.namespace + glue + tool.name for glue in _NAMESPACE_JOINERS)):
                    meanings.setdefault(name, set()).add(tool)
        unique = {name: tools.pop() for name, tools in meanings.items() if len(tools) == 1}
        return unique | {tool.name: tool for tool in self.tools if not tool.namespace}

    def find(self, name: str, namespace: str = "") -> Tool | None:
        if namespace:
            tool = self.names.get(f"{namespace}.{name}") or self.names.get(name)
            return tool if tool and tool.namespace == namespace else None
        return self.names.get(name)

    def permits(self, tool: Tool) -> bool:
        return self.permitted is None or tool.name in self.permitted
