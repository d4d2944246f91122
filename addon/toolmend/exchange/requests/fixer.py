"""Fixes a request for its server: by what that server has asked for before, and by its latest refusal."""

import json
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ...core.finished import FinishedTurn
from ...findings import Finding
from ...jsontext import Json
from ...limits import MEMORY_BYTES, MIB
from ...protocols.model import Request
from ...rules import Rule
from .cache import BoundedCache
from .diagnosis import diagnose
from .draft import Changes, Draft
from .fix import Change, Fix, Lessons
from .fixes import schemas, tools
from .fixes.reasoning import remember_turn
from .layouts import LAYOUTS, Layout
from .lessons import SAFE_LESSONS, combined, size_of, with_implied
from .memory import Memo, ScopeMemory
from .refusal import RefusalText
from .table import FIXES

LESSON_BYTES = 8 * MIB
_NOT_ABOUT_THE_BODY = frozenset({401, 402, 403, 405, 407, 408, 413, 429, 503, 504, 529})
# Not `jsontext`'s: writing escapes takes half the time of writing UTF-8, and this is most of what a fix costs.
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_DROPPED_IN_SILENCE: dict[Change, str] = {
    tools.flatten_namespaces: "tools in a namespace, which llama-server and Ollama drop",
    tools.retype_custom_tools: "free-text tools, which llama-server and Ollama drop",
    schemas.spell_out_indirections: "tool schemas with $ref, oneOf or const, which Ollama hides from the model",
}


class Scope(NamedTuple):
    """Nothing that is learnt or remembered crosses one of these."""

    url: Hashable
    credential: bytes  # A digest.
    model: str


@dataclass(frozen=True)
class _Original:
    """A request as the client sent it, and the settings that held for it."""

    scope: Scope
    layout: Layout
    request: Request
    data: bytes
    always: bool
    disabled: frozenset[str]

    def allows(self, fix: Fix) -> bool:
        return not self.disabled or str(fix.rule) not in self.disabled


@dataclass(frozen=True)
class Outgoing:
    """One try at a request."""

    data: bytes  # The client's very bytes, if nothing had to change.
    body: Json  # The same, parsed. It shares its unchanged parts with the client's.
    request: Request  # The client's, with the names that its tools were given, by which to read the reply.
    findings: list[Finding]
    original: _Original = field(repr=False)
    lessons: Lessons = field(repr=False)  # Those that refusals of this request have taught.

    @property
    def is_changed(self) -> bool:
        return self.data is not self.original.data


class RequestFixer:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._lessons = BoundedCache[Lessons](LESSON_BYTES, clock)
        self._hinted = BoundedCache[bool](MIB, clock)
        self._memos = BoundedCache[list[Memo]](MEMORY_BYTES, clock)

    def prepare(
        self,
        scope: Scope,
        protocol: str,
        request: Request,
        data: bytes,
        *,
        always: bool = False,
        disabled: frozenset[str] = frozenset(),
    ) -> Outgoing:
        """The first try: the request as it came, but for the fixes that its scope is known to need."""
        self._lessons.trim()
        self._memos.trim()
        return self._fixed(_Original(scope, LAYOUTS[protocol], request, data, always, disabled), {})

    @staticmethod
    def may_fix(status: int) -> bool:
        """Status tells little: servers answer 500 for a bad history, and some refuse in a stream under 200."""
        return status not in _NOT_ABOUT_THE_BODY

    def after_refusal(self, sent: Outgoing, status: int, body: bytes) -> Outgoing | None:
        """The next try, if the refusal points at a fault that the request has."""
        allowed = list(filter(sent.original.allows, FIXES))
        if not (lessons := self._diagnose(sent, status, body, allowed)):
            return None
        fixed = self._fixed(sent.original, combined(sent.lessons, with_implied(lessons)))
        return fixed if fixed.body != sent.body else None

    def disabled_cures(self, sent: Outgoing, status: int, body: bytes) -> list[Finding]:
        """Says which rules would have applied to a refusal, were they not turned off."""
        disabled = sent.original.disabled
        rules = {str(fix.rule): None for fix in self._diagnose(sent, status, body, FIXES)} if disabled else {}
        return [Finding(Rule.RULE_DISABLED, rule) for rule in rules if rule in disabled]

    def accepted(self, sent: Outgoing) -> list[str]:
        """Learn the fixes that earned this success. Returns hints for the log, each only once for a URL."""
        if sent.lessons:
            scope = sent.original.scope
            lessons = combined(self._lessons.get(scope) or {}, sent.lessons)
            self._lessons.put(scope, lessons, size_of(lessons) + len(scope.model))
        return self._hints(sent)

    def finished(self, sent: Outgoing, turns: Sequence[FinishedTurn]) -> list[Finding]:
        """Remember a reply's reasoning. Returns a finding if the reply does what a removed field forbade."""
        asked = sent.original.request.body
        for turn in turns:
            if turn.calls:
                remember_turn(self._draft(sent.original, asked), turn)
        is_unenforced = asked.get("parallel_tool_calls") is False and "parallel_tool_calls" not in sent.body
        if is_unenforced and any(len(turn.calls) > 1 for turn in turns):
            return [Finding(Rule.FIELD_REFUSED, "parallel_tool_calls was false, and the reply has several calls.")]
        return []

    def _draft(self, original: _Original, body: Json) -> Draft:
        return Draft(body, original.layout, ScopeMemory(self._memos, original.scope))

    def _diagnose(self, sent: Outgoing, status: int, body: bytes, fixes: Sequence[Fix]) -> Lessons:
        if not self.may_fix(status):
            return {}
        return diagnose(RefusalText(status, body), fixes, sent.lessons, partial(self._draft, sent.original, sent.body))

    def _fixed(self, original: _Original, new_lessons: Lessons) -> Outgoing:
        """Always from the client's request and in the table's order, so the same lessons give the same bytes."""
        request, known = original.request, self._lessons.get(original.scope) or {}
        lessons = combined(combined(SAFE_LESSONS if original.always else {}, known), new_lessons)
        unchanged = Outgoing(original.data, request.body, request, [], original, new_lessons)
        if not lessons:
            return unchanged
        draft, changes = self._draft(original, request.body), dict[Rule, Changes]()
        for fix in FIXES:
            if fix in lessons and original.allows(fix):
                draft.changes = changes.setdefault(fix.rule, Changes())
                fix.change(draft, *sorted(lessons[fix]))
        findings = [Finding(rule, str(places)) for rule, places in changes.items() if places.count]
        if not findings:
            return unchanged
        body = draft.body.value
        return Outgoing(_encode(body).encode(), body, _with_aliases(request, draft), findings, original, new_lessons)

    def _hints(self, sent: Outgoing) -> list[str]:
        """A list of tools is looked at once, since a client sends the same one with every request."""
        url, offered = sent.original.scope.url, sent.body.get("tools")
        names = hash(tuple((tool.namespace, tool.name) for tool in sent.request.context.tools))
        if sent.original.always or not self._is_new((url, names)):
            return []
        hints = []
        for change, what in _DROPPED_IN_SILENCE.items():
            change(draft := self._draft(sent.original, {"tools": offered}))
            if draft.changes.count and self._is_new((url, what)):
                hints.append(f"A request has {what} with no error. For such a server, set toolmend_requests=always.")
        return hints

    def _is_new(self, key: Hashable) -> bool:
        is_new = not self._hinted.get(key)
        self._hinted.put(key, True)
        return is_new


def _with_aliases(request: Request, draft: Draft) -> Request:
    if not draft.aliases and not draft.stubs:
        return request
    own = {(tool.namespace, tool.name): tool for tool in request.context.tools}
    aliases = {name: own[old] for name, old in draft.aliases.items() if old in own}
    return replace(request, context=replace(request.context, aliases=aliases, stubs=draft.stubs))
