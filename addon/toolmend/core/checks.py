"""The check that every call passes once the upstream has finished, before a client may run it."""

import re

from .. import jsontext
from ..context import RequestContext
from ..markup import FoundCall, call_in_name
from ..rules import Rule
from ..schema import Schema
from .call import Call
from .calls.arguments import ArgumentReader, Reading, State
from .endings import Failure
from .events import Ledger
from .names import find_mangled

_BLANK_OBJECT = re.compile(r"\s*\{\s*\}\s*")


class CallRefusedError(Exception):
    def __init__(self, rule: Rule, call: Call, problem: str) -> None:
        subject = f"call to {call.name[:80]}" if call.name else "tool call"
        self.failure = Failure(rule, f"The upstream's {subject} {problem}, so toolmend withheld it.")


class Checker:
    def __init__(self, context: RequestContext, ledger: Ledger, *, blank_is_valid: bool) -> None:
        self._context, self._ledger, self._blank_is_valid = context, ledger, blank_is_valid
        self.dropped: dict[Call, Rule] = {}

    def check(self, calls: list[Call]) -> list[Call]:
        """The calls to send, repaired. Raises CallRefusedError if any must not be run."""
        checked: list[Call] = []
        for call in calls:
            if rule := self._is_echo(call, calls):
                self.dropped[call] = rule
                continue
            extras = self._check(call)
            if self._is_resent(call, checked):
                self.dropped[call] = Rule.CALL_RESENT
            else:
                checked += [call, *extras]
        return checked

    def adopt(self, found: FoundCall) -> Call:
        """A call for recovered markup, typed as a native one would be."""
        call = Call(found.id, found.tool.name, found.tool.namespace, made=True)
        call.fragments.append(jsontext.dumps(found.arguments))
        self._check(call)
        call.rules = [found.rule]
        return call

    def settle_name(self, call: Call) -> None:
        if call.from_code:
            return
        tool = self._context.find(call.name, call.namespace) or find_mangled(call.name, call.namespace, self._context)
        if tool and (tool.name, tool.namespace) != (call.name, call.namespace):
            if not self._ledger.allows(Rule.NAME_MANGLED):
                return
            call.name, call.namespace, call.name_rule = tool.name, tool.namespace, Rule.NAME_MANGLED
        call.tool = tool

    def _is_echo(self, call: Call, calls: list[Call]) -> Rule | None:
        """Why an entry with no arguments is no call of its own, if it is none."""
        if any(call.fragments) or any(call.copies):
            return None
        if not call.name:
            return None if call.id else Rule.DELTA_PADDING
        twins = (other for other in calls if (other.id, other.name) == (call.id, call.name))
        if not any(other.progress.begun for other in twins):
            return None
        tool = self._context.find(call.name)
        repeat = call.id or (tool and tool.schema.required)
        return Rule.CALL_RESENT if repeat and self._ledger.allows(Rule.CALL_RESENT) else None

    def _is_resent(self, call: Call, earlier: list[Call]) -> bool:
        twins = [other for other in earlier if call.id and (other.id, other.name) == (call.id, call.name)]
        same = any(jsontext.same(_value(other), _value(call)) for other in twins)
        return same and self._ledger.allows(Rule.CALL_RESENT)

    def _check(self, call: Call) -> list[Call]:
        """Settle the call's name and arguments. Returns any further calls that stood under its header."""
        if not call.name:
            raise CallRefusedError(Rule.TRUNCATED_CALL, call, "has no name")
        if call.cut:
            raise CallRefusedError(Rule.TRUNCATED_CALL, call, "is incomplete")
        self.settle_name(call)
        if call.tool is None and self._context.tools and not call.from_code:
            self._read_name_as_markup(call)
        if call.freeform:
            call.arguments = next(filter(None, reversed(call.copies)), "".join(call.fragments))
            call.rules += _copy_rules(call, call.arguments)
            return []
        reading = self._read(call)
        call.arguments, *others = reading.texts
        call.rules += reading.rules
        self._judge(call, reading.state)
        if call.tool and call.tool.freeform:
            self._unwrap_input(call)
        return [Call("", call.name, call.namespace, arguments=text, made=True, rules=call.rules) for text in others]

    def _read_name_as_markup(self, call: Call) -> None:
        found = call_in_name(call.name, self._context)
        if found and "".join(call.fragments).strip() in ("", "{}") and self._ledger.allows(found.rule):
            call.name, call.namespace, call.tool = found.tool.name, found.tool.namespace, found.tool
            call.fragments, call.copies = [jsontext.dumps(found.arguments)], []
            call.name_rule = Rule.NAME_MANGLED
            call.rules.append(found.rule)
        else:
            self._ledger.note(Rule.NAME_UNDECLARED, call.name)

    def _read(self, call: Call) -> Reading:
        """Read the latest copy that is filled and whole, or else the fragments."""
        schema = call.tool.schema if call.tool else Schema()
        certain = call.header_repeats or len(self._context.tools) == 1
        joined = "".join(call.fragments)
        copies = [text for text in dict.fromkeys(reversed(call.copies)) if text]
        if self._blank_is_valid and not joined and not copies:
            return Reading(State.MISSING if schema.required else State.WHOLE, [""])
        candidates = [call.fragments if jsontext.agree(text, joined) else [text] for text in copies]
        if call.fragments not in candidates and (joined or not copies):
            candidates.append(call.fragments)
        readings = [
            (ArgumentReader(schema, self._ledger.allows, certain=certain).read(fragments), fragments)
            for fragments in candidates
        ]
        reading, source = min(readings, key=lambda pair: _doubt(pair[0]))
        call.source = "".join(source)
        reading.rules += _copy_rules(call, call.source)
        return reading

    def _judge(self, call: Call, state: State) -> None:
        if call.tool and call.tool.freeform and not call.arguments.lstrip().startswith(("{", '"')):
            return
        if state is State.CUT:
            raise CallRefusedError(Rule.TRUNCATED_CALL, call, "stops before its arguments end")
        if state is State.MISSING:
            self._ledger.note(Rule.ARGUMENTS_MISSING, call.name)
        if state is State.UNREADABLE:
            if call.live or jsontext.starts_with_value(call.arguments):
                raise CallRefusedError(Rule.ARGUMENTS_UNREADABLE, call, "has arguments that are not one JSON object")
            self._ledger.note(Rule.ARGUMENTS_UNREADABLE, call.name)
            call.rules = [Rule.ARGUMENTS_UNREADABLE]
        if call.live and not call.arguments.startswith("".join(call.sent)):
            raise CallRefusedError(Rule.ARGUMENTS_UNREADABLE, call, "contradicts the part that was already sent")

    def _unwrap_input(self, call: Call) -> None:
        """Turn a JSON call to a free-text tool into a free-text call."""
        members = jsontext.object_in(call.arguments)
        values = [call.arguments] if members is None else list(members.values())
        if len(values) == 1 and isinstance(values[0], str) and self._ledger.allows(Rule.CALL_TYPE_WRONG):
            call.arguments, call.freeform, call.made = values[0], True, True
            call.rules.append(Rule.CALL_TYPE_WRONG)


def _value(call: Call) -> object:
    value = None if call.freeform else jsontext.object_in(call.arguments or "{}")
    return call.arguments if value is None else value


def _doubt(reading: Reading) -> tuple[bool, bool]:
    """Filled beats blank, even if it is cut: a blank copy may be a placeholder. Then whole beats the rest."""
    blank = reading.state is State.MISSING or _BLANK_OBJECT.fullmatch(reading.texts[0]) is not None
    return blank, reading.state is not State.WHOLE


def _copy_rules(call: Call, chosen: str) -> list[Rule]:
    joined = "".join(call.fragments)
    if chosen == joined:
        return []
    return [Rule.COPIES_DISAGREE if joined else Rule.ARGUMENTS_MISPLACED]
