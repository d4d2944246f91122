"""Removes fields that a server does not know, if the answer is the same without them."""

import re
from collections.abc import Callable, Iterator

from ....jsontext import as_object, as_objects, as_text
from ..draft import Draft
from ..nodes import Node
from ..refusal import RefusalText

type Harmless = dict[str, Callable[[object], bool]]  # For each field, whether it may go when it has this value.


def _always(*names: str) -> Harmless:
    return dict.fromkeys(names, lambda _: True)


def _when(name: str, *values: object) -> Harmless:
    return {name: values.__contains__}


def _only_clears_thinking(management: object) -> bool:
    edits = as_objects(as_object(management).get("edits"))
    return bool(edits) and all(as_text(edit.get("type")).startswith("clear_thinking") for edit in edits)


_OF_REQUESTS = (
    _always("cache_control", "prompt_cache_key", "prompt_cache_retention", "stream_options", "parallel_tool_calls")
    | _always("metadata", "client_metadata", "user", "safety_identifier")
    | _when("store", False)
    | _when("n", 1)
    | _when("logprobs", False)
    | _when("service_tier", "auto", "default")
    | _when("tool_choice", "auto", {"type": "auto"})
    | _when("include", [], ["reasoning.encrypted_content"])
    | {"context_management": _only_clears_thinking}
)
_OF_HISTORY = (
    _always("cache_control", "index", "status", "caller", "provider_specific_fields", "parsed", "parsed_arguments")
    | _always("annotations", "citations", "logprobs")
    | _when("is_error", False)
)
_OF_RESULTS = _OF_HISTORY | _always("name", "tool_name")
_OF_TOOLS = _always("cache_control", "eager_input_streaming") | _when("strict", False) | _when("defer_loading", False)
_THINKING_OPTIONS = ("thinking", "think", "enable_thinking", "reasoning", "reasoning_effort")


def named_fields(refusal: RefusalText, draft: Draft) -> set[str]:
    fields = {key for node, harmless in _holders(draft) for key in node.value if _may_go(node, key, harmless)}
    if re.search(r"role|messages\W{1,3}(?:\d|user)|user message", refusal.text):
        fields.discard("user")  # There it is a role.
    return set(filter(refusal.names, fields))


def remove_fields(draft: Draft, *fields: str) -> None:
    refused = frozenset(fields)
    for node, harmless in _holders(draft):
        if not refused.isdisjoint(node.value):
            node.remove(*[key for key in node.value if key in refused and _may_go(node, key, harmless)])


def named_thinking_options(refusal: RefusalText, draft: Draft) -> set[str]:
    """Ollama says "thinking" for any of them."""
    named = set(filter(refusal.names, _THINKING_OPTIONS))
    return named if not named.isdisjoint(draft.body.value) or "thinking" not in named else set(_THINKING_OPTIONS)


def remove_options(draft: Draft, *options: str) -> None:
    """A server that has no such option gives the one answer that it can."""
    draft.body.remove(*options)


def _may_go(node: Node, key: str, harmless: Harmless) -> bool:
    """A null says nothing, except where it stands for a message's text."""
    value = node.value[key]
    return key not in ("content", "output") if value is None else key in harmless and harmless[key](value)


def _holders(draft: Draft) -> Iterator[tuple[Node, Harmless]]:
    """Each object of the protocol's own. Schemas and arguments are not: their keys are the user's."""
    yield draft.body, _OF_REQUESTS
    if reasoning := draft.body.child("reasoning"):
        yield reasoning, _always("summary")
    for block in draft.body.children("system"):
        yield block, _OF_HISTORY
    for entry in draft.entries:
        yield entry, _OF_RESULTS if draft.role(entry) == "tool" else _OF_HISTORY
        for part in entry.children("content") + entry.children("output"):
            yield part, _OF_HISTORY
            for inner in part.children("content"):
                yield inner, _OF_HISTORY
        for call in entry.children("tool_calls"):
            yield call, _OF_HISTORY
            if function := call.child("function"):
                yield function, _OF_HISTORY
    for tool in draft.tools():
        yield tool, _OF_TOOLS
        if function := tool.child("function"):
            yield function, _OF_TOOLS
