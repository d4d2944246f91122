"""Compares the calls that the client got with those that the upstream made.

A rule never switches the comparison off. It only loosens "is the same" to "derives from". So each call that
the client got must have its name, keys and values in the upstream's bytes, and each well-formed call of the
upstream's must have reached the client, unless the reply failed.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ... import jsontext, limits
from ...context import RequestContext
from ...jsontext import as_object
from ...protocols.model import Reply, ReplyCall
from ...rules import Alters
from .evidence import Evidence, unescaped
from .text import is_excerpt
from .values import is_respelling, spelling_of, stands_in

_REGROUPS = Alters.GROUPING | Alters.SOURCE  # A plain reader may then see other calls than there are.
_CUT_ESCAPE = re.compile(r"(?:\\u\w{0,3}|&#?\w{0,8})\Z")
_MARKUP_WORDS = {"name", "arguments", "parameters", "args", "input", "id", "type", "function", "tool", "string"}
_PREFIX = re.compile(r"^mcp__.*__|^.*\.")


class CallAudit:
    def __init__(self, upstream: Evidence, allowed: Alters, offered: RequestContext, asked: RequestContext) -> None:
        """`offered` is of the client's request, and `asked` of the one that the upstream was sent."""
        self._upstream, self._allowed, self._offered = upstream, allowed, offered
        self._sent = [call for call in upstream.reply.calls if _is_call(call)]
        self._aliases = _aliases(offered, asked)

    def differences(self, reply: Reply) -> Iterator[str]:
        sent, allowed = self._sent, self._allowed
        got = [call for call in reply.calls if _is_call(call)]
        in_step = len(got) == len(sent) and not allowed & (_REGROUPS | Alters.ADDS_CALLS)
        needed = Alters.ADDS_CALLS if len(got) > len(sent) else Alters.DROPS_CALLS
        if len(got) != len(sent) and not allowed & (needed | _REGROUPS):
            yield f"The upstream sent {len(sent)} calls, and the client got {len(got)}."
        if in_step and Alters.HEADERS not in allowed and [call.id for call in got] != [call.id for call in sent]:
            yield "The ids of the calls differ."
        for position, call in enumerate(got):
            originals = sent[position : position + 1] if in_step else [*sent[position:], *sent[:position]]
            if not self._has_name(call.name, originals):
                yield f"The upstream did not call {call.name}, which is the name of call {position}."
            elif not self._has_arguments(call, originals):
                yield f"The arguments of call {position} ({call.name}) differ."
        yield from self._repeats(got)
        if Alters.ADDS_CALLS in allowed and not (sent or allowed & (Alters.ARGUMENTS | Alters.REST)):
            yield from (f"A recovered call lacks its argument {key}." for key in self._keys_left_behind(reply))
        if Alters.REST not in allowed and not in_step:
            yield from (f"A call to {call.name} did not reach the client as it was." for call in self._lost(got))

    def _has_name(self, name: str, originals: list[ReplyCall]) -> bool:
        if any(call.name == name for call in originals):
            return True
        spellings = [spelling_of(each) for each in (name, _PREFIX.sub("", name), *self._aliases.get(name, ()))]
        return any(spelling.search(source) for source in self._name_sources(originals) for spelling in spellings)

    def _name_sources(self, originals: list[ReplyCall]) -> Iterator[str]:
        if Alters.ADDS_CALLS in self._allowed:
            yield from self._sources()
        elif self._allowed & _REGROUPS:
            yield from self._upstream.names
        elif Alters.HEADERS in self._allowed:
            yield from (call.name for call in originals if not self._is_plainly_offered(call.name))

    def _is_plainly_offered(self, name: str) -> bool:
        return any(tool.name == name and not tool.namespace for tool in self._offered.tools)

    def _has_arguments(self, call: ReplyCall, originals: list[ReplyCall]) -> bool:
        allowed = self._allowed
        if any(self._match(original, call) for original in originals):
            return True
        if Alters.REST in allowed and self._is_start_of_a_call(call.arguments):
            return True
        if allowed & (_REGROUPS | Alters.ADDS_CALLS):
            sources: Iterable[str] = self._sources()
        elif Alters.ARGUMENTS in allowed:  # Arguments that parse were compared exactly, above.
            sources = [unescaped(each.arguments) for each in originals if not _parsed(each.arguments)]
        else:
            return False
        value = _parsed(call.arguments)
        return any(stands_in(call.arguments if value is None else value, source) for source in sources)

    def _is_start_of_a_call(self, arguments: str) -> bool:
        """A long call is sent as it arrives, so the client has its start when the reply fails."""
        start = unescaped(_CUT_ESCAPE.sub("", arguments)).rstrip('"\ufffd')
        wholes = self._upstream.unescaped_statements(with_texts=False)
        if _parsed(arguments) is None:  # No client can run it.
            return any(is_excerpt(start, whole) for whole in wholes)
        return arguments == "{}" or any(start in whole for whole in wholes)

    def _match(self, original: ReplyCall, call: ReplyCall) -> bool:
        if call.arguments in (original.arguments, original.arguments or "{}"):
            return True
        sent, got = _parsed(original.arguments), _parsed(call.arguments)
        if sent is None:
            return False
        if Alters.ARGUMENTS not in self._allowed:
            return jsontext.same(sent, got)
        if got is None:  # A free-text tool gets the one string that was sent.
            return list(sent.values()) == [call.arguments]
        unwraps = Alters.ADDS_CALLS in self._allowed
        return any(is_respelling(each, got) for each in (_values_in(sent) if unwraps else [sent]))

    def _lost(self, got: list[ReplyCall]) -> Iterator[ReplyCall]:
        for position, original in enumerate(self._sent):
            candidates = [*got[position:], *got[:position]]
            if not _parsed(original.arguments) or any(self._match(original, call) for call in candidates):
                continue
            if not any(self._is_other_statement(original, call) for call in candidates):
                yield original

    def _is_other_statement(self, original: ReplyCall, call: ReplyCall) -> bool:
        """Whether the upstream also stated this call in a way that a plain reader misses."""
        if not self._allowed & _REGROUPS or call.id != original.id:
            return False
        others = set(self._upstream.arguments) - {each.arguments for each in self._sent}
        return any(self._match(replace(original, arguments=other), call) for other in others if _parsed(other))

    def _repeats(self, got: list[ReplyCall]) -> Iterator[str]:
        """A call that the client got twice, beyond those that a plain reader sees, must have been named twice."""
        if len(got) <= len(self._sent) or Alters.GROUPING in self._allowed:
            return
        for (name, _), times in Counter((call.name, call.arguments) for call in got).items():
            if times == 1:
                continue
            spelling = spelling_of(_PREFIX.sub("", name))
            leaked = max(len(spelling.findall(source)) for source in ["", *self._sources()])
            if times > leaked + sum(bool(spelling.search(call.name)) for call in self._sent):
                yield f"The client got one call to {name} {times} times."

    def _keys_left_behind(self, got: Reply) -> Iterator[str]:
        """The called tools' keys that stood as keys in the upstream's text, and now stand nowhere."""
        sent = self._upstream.reply
        before = unescaped(sent.reasoning + sent.text)
        after = unescaped(" ".join([got.reasoning, got.text, *(call.arguments for call in got.calls)]))
        for name in dict.fromkeys(call.name for call in got.calls):
            tool = self._offered.find(name)
            for key in as_object(as_object(tool and tool.parameters).get("properties")).keys() - _MARKUP_WORDS:
                if key not in after and re.search(rf'[="<>{{,(] ?{re.escape(key)}[=">:<]', before):
                    yield key

    def _sources(self) -> Iterator[str]:
        return self._upstream.unescaped_statements(with_texts=Alters.ADDS_CALLS in self._allowed)


def _is_call(call: ReplyCall) -> bool:
    """A plain reader makes one of padding too."""
    return bool(call.name) or "{" in call.arguments


def _parsed(arguments: str) -> dict[str, Any] | None:
    """The object that the arguments spell, however often it was encoded."""
    try:
        value = jsontext.loads(arguments)
    except (ValueError, limits.LimitError):
        return None
    return _parsed(value) if isinstance(value, str) else value if isinstance(value, dict) else None


def _values_in(value: Any) -> Iterator[Any]:
    yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _values_in(child)


def _aliases(offered: RequestContext, asked: RequestContext) -> dict[str, list[str]]:
    """For each tool that a request fix renamed, the names that it may have been given. Fixes keep tools in order."""
    own, given = (
        [".".join(filter(None, (tool.namespace, tool.name))) for tool in context.tools] for context in (offered, asked)
    )
    gone, new = [name for name in own if name not in given], [name for name in given if name not in own]
    if len(gone) == len(new):
        return {name: [alias] for name, alias in zip(gone, new, strict=True)}
    return dict.fromkeys(gone, new)
