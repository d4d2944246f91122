"""Decides which call a fragment belongs to, when indexes, ids and names cannot all be trusted.

Servers reuse, skip and omit indexes, and repeat, blank and change ids. So each is only evidence,
weighed with how far the arguments have come. When the evidence is wrong, the arguments will not
parse and the reply ends with an error; a fragment is never dropped or compared with another here.
"""

from collections.abc import Hashable

from .. import limits
from ..context import RequestContext
from ..rules import Rule
from .call import Call
from .events import Ledger


class Roster:
    def __init__(self, context: RequestContext, ledger: Ledger) -> None:
        self.calls: list[Call] = []
        self.trusts_slots = False  # In a plain reply, each place in the list is a call of its own.
        self._context, self._ledger = context, ledger
        self._by_slot: dict[Hashable, Call] = {}
        self._by_id: dict[str, Call] = {}

    def open(self, call: Call) -> Call:
        limits.check_calls(len(self.calls) + 1)
        self.calls.append(call)
        return call

    def route(self, slot: Hashable | None, call_id: str, name: str, text: str) -> Call:
        """The call that a fragment continues or opens. `slot` is the place the upstream gave it, if any."""
        current = self._by_slot.get(slot)
        if current and not name and (not call_id or call_id == current.id):
            return current
        known = self._by_id.get(call_id)
        if current is None:
            call = None if self.trusts_slots else self._stray_owner(known, call_id, name, text)
        elif known and known.id != current.id and name in ("", known.name) and not known.progress.closed:
            call = known
        else:
            call = current if self._continues(current, call_id, name, text) else None
        call = call or self.open(Call())
        self._learn(call, call_id, name)
        self._by_slot[slot] = self._by_slot[None] = call
        return call

    def _stray_owner(self, known: Call | None, call_id: str, name: str, text: str) -> Call | None:
        """The earlier call that a fragment in a new slot belongs to."""
        opens = text.lstrip().startswith("{")
        if known and (not name or (name == known.name and known.progress.midway and text and not opens)):
            return known
        if name or not self.calls:
            return None
        unfinished = [call for call in self.calls if not call.progress.closed]
        if len(unfinished) != 1:
            return None if call_id or text else self.calls[-1]
        only = unfinished[0]
        return only if not call_id or (only.progress.midway and text and not opens) else None

    def _continues(self, call: Call, call_id: str, name: str, text: str) -> bool:
        """Whether a fragment that brings an id or a name belongs to the call already in its slot."""
        progress = call.progress
        ended = progress.closed and call.held_size > len("{ }")  # An empty object may be a placeholder.
        new_id = bool(call_id and call.id and call_id != call.id)
        if not name or not call.name:
            return not (new_id and ended and (name or text.lstrip().startswith("{")))
        if name != call.name:
            return not new_id and not (progress.closed and text) and bool(self._joined_name(call, name))
        if new_id:
            return not call.id_repeats and self._has_unstable_id(call, text)
        if call.id or not progress.closed:
            return True
        more = text.strip()
        return bool(call_id) or (more not in ("", "{}") and not (ended and more.startswith("{")))

    def _has_unstable_id(self, call: Call, text: str) -> bool:
        """Whether a new id with the same name is, against appearances, more of the same call."""
        if not text:
            return call.id_varies
        if call.progress.begun:
            return call.progress.midway and not text.lstrip().startswith('{"')
        tool = self._context.find(call.name)
        return bool(tool and tool.schema.required)

    def _joined_name(self, call: Call, piece: str) -> str:
        """The name so far, if `piece` is more of a name that was split or is growing."""
        growing = piece.startswith(call.name) and not self._context.find(call.name)
        joined = piece if growing else call.name + piece
        fits = self._context.has_name_that_starts(joined)
        return joined if fits and self._ledger.allows(Rule.NAME_MANGLED) else ""

    def _learn(self, call: Call, call_id: str, name: str) -> None:
        if call_id:
            call.id_repeats |= call_id == call.id
            call.id = call.id or call_id
            call.id_varies |= call_id != call.id
            if call_id == call.id:
                self._by_id[call_id] = call
        if name == call.name:
            call.header_repeats |= bool(name) and call.progress.closed
        elif name and call.name:
            call.name, call.name_rule = self._joined_name(call, name), Rule.NAME_MANGLED
            call.cut |= call.live  # The client already has the first piece as the name.
        elif name:
            call.name = name
