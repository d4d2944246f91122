"""Reads the beginning and the end of a Responses stream, and hands on the items between them."""

from collections.abc import Sequence

from ...core import Ending, Event, Finish, HoldReason, ReplyError, ReplyReader, Workspace
from ...jsontext import Json, as_object, as_objects, as_text
from ...rules import Rule
from .. import typed_events
from ..faults import reported
from ..model import Request
from .grammar import BY_DELTA, BY_DONE, ENDINGS, ITEM_ADDED, ITEM_DONE, OPENINGS, PART_EVENTS
from .item import Item
from .items import ItemReader
from .registry import is_phantom
from .usage import mend_usage

_INCOMPLETE = {
    "content_filter": Finish.FILTERED,
    **dict.fromkeys(("max_messages", "steered", "reasoning_deadline_exceeded"), Finish.PAUSED),
}


class ResponsesReader(ReplyReader):
    def __init__(self, request: Request, workspace: Workspace) -> None:
        self.items = ItemReader(workspace)
        self.choices = [self.items.parts.choice]
        self.created: Json | None = None  # The response as it opened.
        self.ending: Event | None = None  # The writer queues it.
        self.listed: dict[Item, Json] = {}  # The copies in the ending's `output`.
        self.error: Event | None = None  # It is held, and only `response.failed` may follow.
        self._output_tokens: int = 0
        self._request, self._workspace = request, workspace
        self._changes, self._queue, self._parts = workspace.changes, workspace.queue, self.items.parts

    @property
    def output_tokens(self) -> int:
        return self._output_tokens

    @property
    def is_stateful(self) -> bool:
        """Servers differ in their default for `store`, and say in the response what it was."""
        asked = {"store": (self.created or {}).get("store")} | self._request.body
        return any(map(asked.get, ("previous_response_id", "conversation", "store", "background")))

    def read(self, event: Event) -> Sequence[Ending] | None:
        kind = typed_events.type_of(event, self._changes)
        self._parts.show_if_closed()
        if self.created is None and kind != "response.created":
            self.start(as_object(event.data.get("response")))
        self._fail_after_error(event if kind == "response.failed" else None)
        if family := BY_DELTA.get(kind):
            self.items.read_delta(event, family)
        elif kind in ENDINGS or kind == "response.done":
            return self._read_ending(event)
        elif kind in OPENINGS:
            self._read_opening(event)
        elif kind == "error":
            self._read_error(event)
        else:
            self._read_about_item(event, kind)
        return None

    def read_end_marker(self, event: Event) -> Sequence[Ending]:
        self._changes.drop(event, Rule.DONE_MARKER)
        is_whole = all(item.closing or not item.call or item.call.looks_whole for item in self._parts.all)
        if self.created is None or self.error or not is_whole:
            return self.read_end_of_body()
        data = {"type": "response.completed", "response": self.created | {"status": "completed", "output": []}}
        return self._read_ending(typed_events.make(self._changes, data, Rule.EVENT_MISSING))

    def read_end_of_body(self) -> Sequence[Ending]:
        self._fail_after_error(None)
        if self.created is None:
            raise ReplyError(Rule.DAMAGED_EVENT, "The upstream's reply holds no response.")
        return [Ending(Finish.CUT)]

    def read_late(self, event: Event) -> None:
        typed_events.read_late(event, self._workspace, own=("response.",), closing=(ITEM_DONE, "response.completed"))

    def start(self, known: Json) -> Json:
        """The response as it opened. If it has not, it opens now, with the `known` fields."""
        if self.created is None:
            response = {
                key: value for key, value in known.items() if key not in ("usage", "error", "incomplete_details")
            }
            data = {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
            self._read_opening(typed_events.make(self._changes, data, Rule.EVENT_MISSING))
        return self.created or {}

    def set_status(self, ending: Event, status: str, rule: Rule) -> None:
        self._changes.set(ending, ending.data, "type", f"response.{status}", rule)
        self._changes.set(ending, ending.data["response"], "status", status, rule)
        ending.name = ending.data["type"].encode()

    def _read_about_item(self, event: Event, kind: str) -> None:
        if family := BY_DONE.get(kind):
            self.items.read_text_done(event, family)
        elif kind in PART_EVENTS:
            self.items.read_part(event, done=kind.endswith("done"))
        elif kind == ITEM_ADDED:
            self.items.read_added(event)
        elif kind == ITEM_DONE:
            self.items.read_item_done(event)
        else:
            self.items.read_other(event)

    def _read_opening(self, event: Event) -> None:
        response = event.data["response"] = as_object(event.data.get("response"))
        if self.created is None:
            ids = self._workspace.ids
            ids.reply_id = as_text(response.get("id"))
            self.created = {"object": "response", "created_at": 0, "model": self._request.model, "output": []}
            self.created |= {key: value for key, value in response.items() if value is not None}
            self.created["id"] = ids.reply_id or f"resp_{ids.mint()}"
        elif event.data["type"] == "response.created":
            self._changes.drop(event, Rule.EVENT_REPEATED)
            if self._parts.all:
                raise ReplyError(Rule.REPLY_RESTARTED, "The upstream began a second response inside the first.")
            return
        self._mend_response(event, response)
        self._queue.send(event)

    def _mend_response(self, event: Event, response: Json) -> None:
        created = self.created or {}
        rule = Rule.FIELD_MISSING if event.raw else Rule.EVENT_MISSING
        for key in ("id", "object", "created_at", "model"):
            if response.get(key) is None:
                self._changes.set(event, response, key, created[key], rule)
        if not isinstance(response.get("output"), list):
            self._changes.set(event, response, "output", [], rule)
        self._changes.set(event, response, "id", created["id"], Rule.CHUNK_ID_UNSTABLE if response["id"] else rule)

    def _read_error(self, event: Event) -> None:
        self.error = event
        self._queue.hold(event, HoldReason.FINISH)
        self._queue.send(event)

    def _fail_after_error(self, failed: Event | None) -> None:
        if self.error:
            raise ReplyError.of(reported(self.error.data, failed or self.error))

    def _read_ending(self, event: Event) -> Sequence[Ending]:
        response = event.data["response"] = as_object(event.data.get("response"))
        said = (ENDINGS.get(event.data["type"]), response.get("status"))
        if "failed" in said or "cancelled" in said:
            raise ReplyError.of(reported({"error": response.get("error") or "The upstream's response failed."}, event))
        is_complete = "incomplete" not in said
        self.set_status(event, "completed" if is_complete else "incomplete", Rule.FINISH_WRONG)
        self._mend_response(event, response)
        self._adopt_output(as_objects(response["output"]))
        for item in list(self._parts.all):
            if is_complete or item.made_by or item.call:
                self.items.close(item, self.listed.get(item))
        self._output_tokens = mend_usage(event, response, self._changes).get("output_tokens", 0)
        at_limit = self._request.spent_by(self._output_tokens)
        reason = as_text(as_object(response.get("incomplete_details")).get("reason"))
        self.ending = event
        finish = Finish.NORMAL if is_complete else _INCOMPLETE.get(reason, Finish.LENGTH)
        return [Ending(finish, at_limit, may_stop=True, is_stated=bool(event.raw))]

    def _adopt_output(self, output: list[Json]) -> None:
        """Match the ending's copies to the items, and open those that appear nowhere else."""
        self.listed, unknown = self.items.registry.match(output)
        for item, copy in self.listed.items():
            if item.call and item.closing:
                item.learn(copy)
            elif item.made_by:
                self.items.close(item, copy)
        for copy in unknown:
            if self._workspace.from_document or not is_phantom(copy):
                item = self.items.supply_item(copy, None)
                self.listed[item] = copy
                self.items.close(item, copy)
