"""The check that every call passes once the upstream has finished, before a client may run it."""

import re
from dataclasses import replace

from ... import jsontext
from ...context import RequestContext, Tool
from ...jsontext import Json
from ...markup import FoundCall, call_in_name
from ...nearmiss import describe_misfit, unwrap_call
from ...rules import Rule
from ...schema import Schema
from ..changes import ChangeLog
from ..endings import ReplyError
from .arguments import ArgumentReader, ArgumentState, ReadArguments
from .checked import CheckedCall
from .names import resolve_header
from .received import CallHeader, ReceivedCall

_BLANK_OBJECT = re.compile(r"\s*\{\s*\}\s*")


class CallChecker:
    def __init__(self, context: RequestContext, changes: ChangeLog, *, blank_is_valid: bool) -> None:
        self._context, self._changes, self._blank_is_valid = context, changes, blank_is_valid

    def check_all(self, calls: list[ReceivedCall]) -> tuple[list[CheckedCall], dict[ReceivedCall, Rule]]:
        """The calls to send, and those that were no calls of their own. Raises ReplyError if any must not be run."""
        checked: list[CheckedCall] = []
        dropped: dict[ReceivedCall, Rule] = {}
        for call in calls:
            if rule := self._why_no_call(call, calls):
                dropped[call] = rule
                continue
            results = self._check(call)
            if self._is_resent(results[0], checked):
                dropped[call] = Rule.CALL_RESENT
            else:
                checked += results
        return checked, dropped

    def adopt(self, found: FoundCall) -> CheckedCall:
        """A call for recovered markup, typed as a native one would be."""
        call = self._made(found.tool, found.arguments, found.rule)
        return replace(call, header=replace(call.header, id=found.id), repairs=(*found.repairs, *call.repairs))

    def _made(self, tool: Tool, arguments: Json, rule: Rule) -> CheckedCall:
        call = ReceivedCall("", tool.name, tool.namespace, fragments=[jsontext.dumps(arguments)])
        checked = self._check_arguments(call, CallHeader("", tool.name, tool.namespace), tool)[0]
        return replace(checked, rules=(rule,), received=None, made=True)

    def _why_no_call(self, call: ReceivedCall, calls: list[ReceivedCall]) -> Rule | None:
        """An entry with no arguments may be padding, or the echo of a call that has them."""
        if call.name in self._context.stubs:
            return Rule.TOOL_RESTORED
        if any(call.fragments) or any(call.copies):
            return None
        if not call.name:
            return None if call.id else Rule.DELTA_PADDING
        twins = (other for other in calls if (other.id, other.name) == (call.id, call.name))
        if not any(other.prefix.begun for other in twins):
            return None
        tool = self._context.find(call.name)
        is_echo = call.id or (tool and tool.schema.required)
        return Rule.CALL_RESENT if is_echo and self._changes.allows(Rule.CALL_RESENT) else None

    def _is_resent(self, call: CheckedCall, earlier: list[CheckedCall]) -> bool:
        twins = [other for other in earlier if _may_restate(call, other)]
        same = any(jsontext.same(_value(other), _value(call)) for other in twins)
        return same and self._changes.allows(Rule.CALL_RESENT)

    def _check(self, call: ReceivedCall) -> list[CheckedCall]:
        """The call with its name and arguments settled, and any further calls that stood under its header."""
        if not call.name:
            raise _refusal(Rule.TRUNCATED_CALL, "", "has no name")
        if call.cut:
            raise _refusal(Rule.TRUNCATED_CALL, call.name, "is incomplete")
        header, tool = resolve_header(call, self._context, self._changes)
        if self._context.tools and not call.from_code:
            if not (call.live or call.freeform) and (inner := self._calls_inside(call, is_offered=bool(tool))):
                return inner
            if tool is None:
                self._changes.note(Rule.NAME_UNDECLARED, f"The request offers no tool named `{call.name[:80]}`.")
        return self._check_arguments(call, call.header or header, tool)  # A live call's header has been sent.

    def _check_arguments(self, call: ReceivedCall, header: CallHeader, tool: Tool | None) -> list[CheckedCall]:
        if call.freeform:
            text = _latest_statement(call)
            return [CheckedCall(header, text, _copy_rules(call, text), freeform=True, received=call)]
        reading, source = self._read(call, tool)
        arguments, *others = reading.texts
        rules = (*reading.rules, *_copy_rules(call, source))
        first = CheckedCall(header, arguments, rules, reading.repairs, received=call, source=source)
        if not (tool and tool.freeform) or arguments.lstrip().startswith(("{", '"')):
            self._judge(first, call, reading.state, tool)
        if tool and tool.freeform:
            first = self._as_free_text(first)
        unnamed = CallHeader("", header.name, header.namespace)
        return [first, *(CheckedCall(unnamed, text, first.rules, made=True) for text in others)]

    def _calls_inside(self, call: ReceivedCall, *, is_offered: bool) -> list[CheckedCall]:
        """The calls that this one only wraps, or whose markup a server left in its name. The first takes its id."""
        arguments = _latest_statement(call)
        if (inner := unwrap_call(call.name, arguments, self._context)) and self._changes.allows(Rule.CALL_WRAPPED):
            first, *others = (self._made(each.tool, each.arguments, Rule.CALL_WRAPPED) for each in inner)
            return [_in_place_of(call, first, Rule.CALL_WRAPPED), *others]
        found = None if is_offered or arguments.strip() not in ("", "{}") else call_in_name(call.name, self._context)
        if found and self._changes.allows(found.rule):
            return [_in_place_of(call, self.adopt(found), Rule.NAME_MANGLED)]
        return []

    def _read(self, call: ReceivedCall, tool: Tool | None) -> tuple[ReadArguments, str]:
        """Read the latest copy that is filled and whole, or else the fragments. Returns that text too."""
        schema = tool.schema if tool else Schema()
        certain = call.header_repeats or len(self._context.tools) == 1
        joined = "".join(call.fragments)
        copies = [text for text in dict.fromkeys(reversed(call.copies)) if text]
        if self._blank_is_valid and not joined and not copies:
            return ReadArguments(ArgumentState.MISSING if schema.required else ArgumentState.WHOLE, [""]), ""
        candidates = [call.fragments if jsontext.agree(text, joined) else [text] for text in copies]
        if call.fragments not in candidates and (joined or not copies):
            candidates.append(call.fragments)
        readings = [
            (ArgumentReader(schema, self._changes.allows, certain=certain).read(fragments), fragments)
            for fragments in candidates
        ]
        reading, source = min(readings, key=lambda pair: _doubt(pair[0]))
        return reading, "".join(source)

    def _judge(self, checked: CheckedCall, call: ReceivedCall, state: ArgumentState, tool: Tool | None) -> None:
        name = checked.header.name
        if state is ArgumentState.CUT:
            raise _refusal(Rule.TRUNCATED_CALL, name, "stops before its arguments end")
        if state is ArgumentState.UNREADABLE:  # Some agents run half of what does not parse.
            raise _refusal(Rule.ARGUMENTS_UNREADABLE, name, "has arguments that are not one JSON object")
        if call.live and not checked.arguments.startswith("".join(call.sent)):
            raise _refusal(Rule.ARGUMENTS_UNREADABLE, name, "contradicts the part that was already sent")
        if state is ArgumentState.MISSING:
            self._changes.note(Rule.ARGUMENTS_MISSING, name)
        elif tool and not tool.freeform and (misfit := describe_misfit(_value(checked), tool.schema)):
            self._changes.note(Rule.ARGUMENTS_UNFIT, f"{name}: {misfit}")

    def _as_free_text(self, call: CheckedCall) -> CheckedCall:
        """Turn a JSON call to a free-text tool into a free-text call."""
        members = jsontext.object_in(call.arguments)
        values = [call.arguments] if members is None else list(members.values())
        rule = Rule.TOOL_RESTORED if call.header.name_rule is Rule.TOOL_RESTORED else Rule.CALL_TYPE_WRONG
        if len(values) == 1 and isinstance(values[0], str) and self._changes.allows(rule):
            return replace(call, arguments=values[0], freeform=True, made=True, rules=(*call.rules, rule))
        return call


def _refusal(rule: Rule, name: str, problem: str) -> ReplyError:
    subject = f"call to {name[:80]}" if name else "tool call"
    return ReplyError(rule, f"The upstream's {subject} {problem}, so toolmend withheld it.")


def _may_restate(call: CheckedCall, earlier: CheckedCall) -> bool:
    """With no ids, a second call would stream as the first did. One that comes whole after pieces is a copy."""
    if (call.header.id, call.header.name) != (earlier.header.id, earlier.header.name):
        return False
    return bool(call.header.id) or _pieces(call) == 1 < _pieces(earlier)


def _pieces(call: CheckedCall) -> int:
    return sum(map(bool, call.received.fragments)) if call.received else 0


def _latest_statement(call: ReceivedCall) -> str:
    return next(filter(None, reversed(call.copies)), "".join(call.fragments))


def _in_place_of(outer: ReceivedCall, inner: CheckedCall, rule: Rule) -> CheckedCall:
    header = replace(inner.header, id=outer.id, name_rule=rule)
    return replace(inner, header=header, received=outer, made=inner.freeform, source=_latest_statement(outer))


def _value(call: CheckedCall) -> object:
    value = None if call.freeform else jsontext.object_in(call.arguments or "{}")
    return call.arguments if value is None else value


def _doubt(reading: ReadArguments) -> tuple[bool, bool]:
    """Filled beats blank, even if it is cut: a blank copy may be a placeholder. Then whole beats the rest."""
    blank = reading.state is ArgumentState.MISSING or _BLANK_OBJECT.fullmatch(reading.texts[0]) is not None
    return blank, reading.state is not ArgumentState.WHOLE


def _copy_rules(call: ReceivedCall, chosen: str) -> tuple[Rule, ...]:
    joined = "".join(call.fragments)
    if chosen == joined:
        return ()
    return (Rule.COPIES_DISAGREE if joined else Rule.ARGUMENTS_MISPLACED,)
