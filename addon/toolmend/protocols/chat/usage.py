"""Sends a chat reply's usage once: clients add up counts that come twice."""

from ...core import ChangeLog, Event, OutputQueue
from ...jsontext import Json, as_count, as_object
from ...rules import Rule


class UsageKeeper:
    def __init__(self, changes: ChangeLog, queue: OutputQueue) -> None:
        self.latest: Json = {}
        self._changes, self._queue = changes, queue
        self._carrier: Event | None = None  # The chunk that still has the latest counts.

    @property
    def needs_chunk(self) -> bool:
        return bool(self.latest) and self._carrier is None

    def read(self, event: Event, *, in_place: bool) -> None:
        """Keep only the latest counts. Those not `in_place` are running totals, and move to the end."""
        usage = as_object(event.data["usage"])
        counted = any(value is not None for value in usage.values())
        if not (counted and in_place):
            self._changes.remove(event, event.data, "usage", Rule.USAGE_SHAPE)
        if not counted:
            return
        self._mend(event, usage)
        if self._carrier and self._carrier in self._queue:
            self._changes.remove(self._carrier, self._carrier.data, "usage", Rule.USAGE_SHAPE)
        self.latest, self._carrier = usage, event if in_place else None

    def _mend(self, event: Event, usage: Json) -> None:
        for details in (as_object(usage.get(f"{side}_tokens_details")) for side in ("prompt", "completion")):
            for key in [key for key, count in details.items() if count is None]:
                self._changes.remove(event, details, key, Rule.USAGE_SHAPE)
        prompt, completion = as_count(usage.get("prompt_tokens")), as_count(usage.get("completion_tokens"))
        if usage.get("total_tokens") is None and prompt is not None and completion is not None:
            self._changes.set(event, usage, "total_tokens", prompt + completion, Rule.USAGE_SHAPE)
