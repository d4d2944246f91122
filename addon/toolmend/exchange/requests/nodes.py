"""Edits a JSON document without touching it: only the containers on the way to a change are copied."""

from collections.abc import Callable
from typing import Any, Self

from ...jsontext import Json, as_text

type Path = tuple[str | int, ...]


class Node:
    """An object in a document. Its `value` is for reading; the methods edit a copy, and report where."""

    __slots__ = ("_parent", "_steps", "value")

    def __init__(self, value: Json, parent: "Node", steps: Path) -> None:
        self.value, self._parent, self._steps = value, parent, steps

    @property
    def path(self) -> Path:
        return self._parent.path + self._steps

    def text(self, key: str) -> str:
        return as_text(self.value.get(key))

    def child(self, key: str) -> "Node | None":
        value = self.value.get(key)
        return Node(value, self, (key,)) if isinstance(value, dict) else None

    def children(self, key: str, kind: str = "") -> "list[Node]":
        """The objects in the list under `key`: all, or those whose `type` is `kind`."""
        values = self.value.get(key)
        if not isinstance(values, list):
            return []
        return [
            Node(value, self, (key, at))
            for at, value in enumerate(values)
            if isinstance(value, dict) and (not kind or value.get("type") == kind)
        ]

    def beside(self, value: Json) -> "Node":
        """A new object that is reported under this one's path. It is not in the document, so do not edit it."""
        return Node(value, self._parent, self._steps)

    def set(self, key: str, value: object) -> None:
        if key not in self.value or self.value[key] != value:
            self._own()[key] = value
            self.report(key)

    def remove(self, *keys: str) -> None:
        for key in keys:
            if key in self.value:
                del self._own()[key]
                self.report(key)

    def drop(self, key: str, is_unwanted: Callable[[Json], bool]) -> None:
        """Take objects out of the list under `key`."""
        if unwanted := [child for child in self.children(key) if is_unwanted(child.value)]:
            for child in unwanted:
                child.report()
            positions = {child._steps[-1] for child in unwanted}
            self._own()[key] = [value for at, value in enumerate(self.value[key]) if at not in positions]

    def report(self, *keys: str) -> None:
        self._root().on_change(self, keys)

    def _root(self) -> "Root":
        return self._parent._root()

    def _own(self) -> Json:
        copies = self._root().copies
        value: Any = self._parent._own()
        for step in self._steps:
            holder, value = value, value[step]
            if id(value) not in copies:
                value = holder[step] = value.copy()
                copies[id(value)] = value
        owned: Json = value
        self.value = owned
        return owned


class Root(Node):
    def __init__(self, value: Json, on_change: Callable[[Node, tuple[str, ...]], None]) -> None:
        self.value, self.on_change = value.copy(), on_change
        self.copies: dict[int, object] = {}  # By id. Holding each one keeps its id from being used again.

    @property
    def path(self) -> Path:
        return ()

    def _root(self) -> Self:
        return self

    def _own(self) -> Json:
        return self.value
