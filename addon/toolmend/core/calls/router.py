"""Decides which call a fragment belongs to, when indexes, ids and names cannot all be trusted.

Servers reuse, skip and omit indexes, and repeat, blank and change ids. So each is only evidence,
weighed with how far the arguments have come. When the evidence is wrong, the arguments will not
parse and the reply ends with an error; a fragment is never dropped or compared with another here.

    The fragment's slot   It brings                            It belongs to
    has a call            no name, and no other id             that call
                          the id of another, unfinished call   that other call
                          anything else                        that call if `_continues`, else a new one
    is new                a known id                           that id's call, unless it starts afresh
                          another name                         a new call
                          no name                              the only unfinished call, if there is one
"""

from collections.abc import Hashable
from dataclasses import dataclass

from ... import limits
from ...context import RequestContext
from ...rules import Rule
from ..changes import ChangeLog
from .received import ReceivedCall


@dataclass(slots=True)
class Fragment:
    slot: Hashable | None  # The place that the upstream gave it, if any.
    id: str
    name: str
    text: str

    @property
    def opens_object(self) -> bool:
        return self.text.lstrip().startswith("{")

    def lengthens(self, call: ReceivedCall) -> bool:
        """Whether its text can only be more of arguments that have begun."""
        return call.prefix.midway and bool(self.text) and not self.opens_object


class CallRouter:
    def __init__(self, context: RequestContext, changes: ChangeLog) -> None:
        self.calls: list[ReceivedCall] = []
        self.trusts_slots = False  # In a plain reply, each place in the list is a call of its own.
        self._context, self._changes = context, changes
        self._by_slot: dict[Hashable, ReceivedCall] = {}
        self._by_id: dict[str, ReceivedCall] = {}
        self._steady_ids: set[ReceivedCall] = set()  # They repeat their id, so another id means another call.
        self._unsteady_ids: set[ReceivedCall] = set()  # They have come under several.

    def open(self, call: ReceivedCall) -> ReceivedCall:
        limits.check_calls(len(self.calls) + 1)
        self.calls.append(call)
        return call

    def route(self, fragment: Fragment) -> ReceivedCall:
        """The call that a fragment continues or opens."""
        current = self._by_slot.get(fragment.slot)
        if current and not fragment.name and fragment.id in ("", current.id):
            return current
        call = self._owner_in_slot(current, fragment) if current else self._owner_of_stray(fragment)
        call = call or self.open(ReceivedCall())
        self._learn_id(call, fragment.id)
        self._learn_name(call, fragment.name)
        self._by_slot[fragment.slot] = self._by_slot[None] = call
        return call

    def _owner_in_slot(self, current: ReceivedCall, fragment: Fragment) -> ReceivedCall | None:
        known = self._by_id.get(fragment.id)
        if known and known.id != current.id and fragment.name in ("", known.name) and not known.prefix.closed:
            return known
        return current if self._continues(current, fragment) else None

    def _owner_of_stray(self, fragment: Fragment) -> ReceivedCall | None:
        """The earlier call that a fragment in a new slot belongs to."""
        if self.trusts_slots or not self.calls:
            return None
        known = self._by_id.get(fragment.id)
        if known and (not fragment.name or (fragment.name == known.name and fragment.lengthens(known))):
            return known
        if fragment.name:
            return None
        unfinished = [call for call in self.calls if not call.prefix.closed]
        if len(unfinished) == 1:
            return unfinished[0] if not fragment.id or fragment.lengthens(unfinished[0]) else None
        is_padding = not fragment.id and not fragment.text
        return self.calls[-1] if is_padding else None

    def _continues(self, call: ReceivedCall, fragment: Fragment) -> bool:
        """Whether a fragment that brings an id or a name belongs to the call already in its slot."""
        has_ended = call.prefix.closed and call.size > len("{ }")  # An empty object may be a placeholder.
        has_new_id = bool(fragment.id and call.id and fragment.id != call.id)
        if not fragment.name or not call.name:
            starts_afresh = bool(fragment.name) or fragment.opens_object
            return not (has_new_id and has_ended and starts_afresh)
        if fragment.name != call.name:
            follows_arguments = call.prefix.closed and bool(fragment.text)
            return not has_new_id and not follows_arguments and bool(self._joined_name(call, fragment.name))
        if has_new_id:
            return call not in self._steady_ids and self._has_unsteady_id(call, fragment.text)
        if call.id or fragment.id or not call.prefix.closed:
            return True
        # The same name again, with no ids, after closed arguments: a second call, or junk after the first.
        is_second_call = fragment.text.strip() in ("", "{}") or (has_ended and fragment.opens_object)
        return not is_second_call

    def _has_unsteady_id(self, call: ReceivedCall, text: str) -> bool:
        """Whether a new id with the same name is, against appearances, more of the same call."""
        if not text:
            return call in self._unsteady_ids
        if call.prefix.begun:
            return call.prefix.midway and not text.lstrip().startswith('{"')
        tool = self._context.find(call.name)
        return bool(tool and tool.schema.required)

    def _joined_name(self, call: ReceivedCall, piece: str) -> str:
        """The name so far, if `piece` is more of a name that was split or is growing."""
        growing = piece.startswith(call.name) and not self._context.find(call.name)
        joined = piece if growing else call.name + piece
        fits = self._context.has_name_that_starts(joined)
        return joined if fits and self._changes.allows(Rule.NAME_MANGLED) else ""

    def _learn_id(self, call: ReceivedCall, call_id: str) -> None:
        if not call_id:
            return
        if call.id:
            (self._steady_ids if call_id == call.id else self._unsteady_ids).add(call)
        call.id = call.id or call_id
        if call_id == call.id:
            self._by_id[call_id] = call

    def _learn_name(self, call: ReceivedCall, name: str) -> None:
        if not name:
            return
        if not call.name:
            call.name = name
        elif name == call.name:
            call.header_repeats |= call.prefix.closed
        else:
            call.name, call.name_was_split = self._joined_name(call, name), True
            call.cut |= call.live  # The client already has the first piece as the name.
