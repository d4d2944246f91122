"""Finds the item that an event or a copy is about, when ids and indexes may be missing, reused or changed."""

from collections.abc import Callable

from ...jsontext import Json, as_objects, as_text
from ..model import text_in
from ..parts import PartKind
from .item import Item

_ID_PREFIXES = {PartKind.TEXT: "msg", PartKind.REASONING: "rs", PartKind.CALL: "fc", PartKind.OPAQUE: "item"}


class ItemRegistry:
    def __init__(self, mint: Callable[[], str]) -> None:
        self.by_slot: dict[int | None, Item] = {}
        self._mint = mint
        self._items: list[Item] = []
        self._by_id: dict[str, Item] = {}

    def new_id(self, kind: PartKind) -> str:
        return f"{_ID_PREFIXES[kind]}_{self._mint()}"

    def knows(self, item_id: object) -> bool:
        return as_text(item_id) in self._by_id

    def add(self, item: Item) -> None:
        """Register an item. It gets an id of its own if it has none, but is still found under the upstream's."""
        given = item.id
        if not given or (given in self._by_id and item.kind is not PartKind.OPAQUE):
            item.id = self.new_id(item.kind)
        self._by_id |= {name: item for name in (given, item.id) if name}
        for alias in item.call_ids - {""}:  # Deltas may name a call by its `call_id`.
            self._by_id.setdefault(alias, item)
        self.by_slot[item.slot] = item
        self._items.append(item)

    def find(self, item_id: object, slot: object, item_type: str) -> Item | None:
        """By its id, else its index, else as the only open item of its type."""
        by_slot = self.by_slot.get(slot) if type(slot) is int else None
        if by_slot and by_slot.id == item_id and item_type in ("", by_slot.type):
            return by_slot
        for item in (self._by_id.get(as_text(item_id)), by_slot):
            if item and item_type in ("", item.type):
                return item
        if item_id and type(slot) is int:  # Both are new, so the item is.
            return None
        still_open = [item for item in self._items if item.type == item_type and not item.closing]
        return still_open[0] if len(still_open) == 1 else None

    def already_open(self, copy: Json) -> Item | None:
        """The open item that an opening copy repeats."""
        twin = self._by_id.get(as_text(copy.get("id")))
        if not twin or twin.closing or twin.type != copy.get("type"):
            return None
        return twin if twin.made_by or as_text(copy.get("call_id")) in {"", *twin.call_ids} else None

    def closed_by(self, copy: Json, slot: object) -> Item | None:
        """The item that a closing copy belongs to, if it is not that of a new one."""
        item = self.find(copy.get("id"), slot, as_text(copy.get("type")))
        if item and item.call and item.call.id and as_text(copy.get("call_id")) not in {"", *item.call_ids}:
            return None if item.closing or not _resembles(item, copy) else item
        another = item and item.closing and copy.get("id") != item.id and text_in(copy) != text_in(item.latest)
        return None if another else item

    def match(self, output: list[Json]) -> tuple[dict[Item, Json], list[Json]]:
        """Pair the ending's copies with the items. Returns the pairs, and the copies of no known item."""
        pairs: dict[Item, Json] = {}
        unpaired = output
        for candidates in (self._named_by, self._like):  # Some servers make new ids for the ending.
            copies, unpaired = unpaired, []
            for copy in copies:
                if item := next((item for item in candidates(copy) if item not in pairs), None):
                    pairs[item] = copy
                else:
                    unpaired.append(copy)
        return pairs, unpaired

    def _named_by(self, copy: Json) -> list[Item]:
        named = (self._by_id.get(as_text(copy.get(key))) for key in ("call_id", "id"))
        return [item for item in named if item and item.type == as_text(copy.get("type"))]

    def _like(self, copy: Json) -> list[Item]:
        return [item for item in self._items if _resembles(item, copy)]


def is_phantom(copy: Json) -> bool:
    """Whether a copy is that of a message with nothing in it."""
    parts = as_objects(copy.get("content"))
    empty = all(part.get("type") == "output_text" and not part.get("text") for part in parts)
    return not copy or (copy.get("type") == "message" and empty)


def _resembles(item: Item, copy: Json) -> bool:
    same_tool = not item.call or item.call.name in ("", copy.get("name")) or not copy.get("name")
    return item.type == as_text(copy.get("type")) and same_tool
