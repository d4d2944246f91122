"""Examples of faults in framing, calls and endings."""

from typing import Any

from ... import jsontext
from ...jsontext import Json
from ...rules import Rule
from ..events import Part, calls, chunk, fragment, header, reply
from ..field_reports import OBJECT_ARGUMENTS, REPEATED_HEADER
from ..sample import DONE, Sample, request_for, to_stream
from .shorthand import HI, LS, PWD, ROLE, STOP, chat, says, with_arguments, with_calls

_LEAK = "<function=bash><parameter=command>ls</parameter></function>"
_CALLED_BEFORE = [{"role": "assistant", "tool_calls": [header(LS)]}, {"role": "tool", "content": "a.txt"}]


def _spoilt(protocol: str, edits: dict[int, Json | None], parts: tuple[Part, ...] = (), **asks: Any) -> Sample:
    """A valid reply, by default one call, in which some events have fields replaced or are left out."""
    events = reply(protocol, parts or [Part([LS], "bash")])
    edited = ((event, edits.get(position, {})) for position, event in enumerate(events))
    return Sample([jsontext.as_object(event) | edit for event, edit in edited if edit is not None], protocol, asks)


def _in_order(protocol: str, *positions: int) -> Sample:
    events = reply(protocol, [Part([LS], "bash")])
    return Sample([events[position] for position in positions], protocol)


_WHOLE_MESSAGE = {"index": 0, "message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
_TOOL_USE = {"type": "tool_use", "id": "call_1", "name": "bash", "input": {"command": "ls"}}

EXAMPLES: dict[Rule, Sample] = {
    Rule.SSE_FRAMING: chat(to_stream([HI])[:-1], b"data: ping\n\n"),
    Rule.SSE_SPELLING: chat(to_stream([HI]).replace(b"data: ", b"data:")),
    Rule.NO_COMPLETION: Sample([b'{"request_id":"7d1c"}'], asks={"stream": False}),
    Rule.TYPE_NULL: with_calls(header(), fragment(LS, type=None)),
    Rule.EVENTS_RENUMBERED: _spoilt("responses", {3: None, 4: {"sequence_number": 3}, 5: {"sequence_number": 4}}),
    Rule.WRONG_MODE: Sample([jsontext.to_bytes(chunk(object="chat.completion", choices=[_WHOLE_MESSAGE]))]),
    Rule.CHUNK_SHAPE: chat(chunk(choices=[{"delta": {"content": "Hi."}}])),
    Rule.CHUNK_ID_UNSTABLE: chat(HI | {"id": "chatcmpl-other"}),
    Rule.DONE_MARKER: Sample([ROLE, HI, STOP]),
    Rule.ROLE_WRONG: chat(chunk({"role": "assistant", "content": "Hi."})),
    Rule.EMPTY_TOOL_CALLS: chat(chunk({"content": "Hi.", "tool_calls": []})),
    Rule.DELTA_PADDING: chat(chunk({"content": "Hi.", "function_call": None, "extra_fields": None})),
    Rule.DELTA_LAYOUT: chat(chunk({"content": "Listing.", "tool_calls": [header(LS)]}), finish="tool_calls"),
    Rule.CONTENT_PARTS: chat(chunk({"content": [{"type": "text", "text": "Hi."}]})),
    Rule.MESSAGE_FOR_DELTA: Sample([ROLE, HI, chunk(choices=[_WHOLE_MESSAGE]), DONE]),
    Rule.CHOICES_SPLIT: chat(HI, chunk(choices=[{"index": 1, "delta": {"tool_calls": [header(LS)]}}])),
    Rule.USAGE_SHAPE: chat(HI | {"usage": {}}),
    Rule.EVENT_MISSING: _spoilt("messages", {3: None}),
    Rule.EVENT_REPEATED: _in_order("messages", 0, 1, 2, 3, 3, 4, 5),
    Rule.FIELD_MISSING: _spoilt("messages", {4: {"usage": None}}),
    Rule.DELTA_MISPLACED: _spoilt(
        "messages", {2: {"delta": {"type": "thinking_delta", "thinking": "Hm."}}}, (Part(["", "Hi."]),)
    ),
    Rule.PART_INDEX_WRONG: _spoilt("messages", {position: {"index": 3} for position in (1, 2, 3)}),
    Rule.ITEM_ID_UNSTABLE: _spoilt("responses", {2: {"item_id": "other"}}),
    Rule.COPIES_DISAGREE: _spoilt("responses", {3: {"arguments": ""}}),
    Rule.SEQUENCE_NUMBER: _spoilt("responses", {2: {"sequence_number": 0}}),
    Rule.HEADER_REPEATED: REPEATED_HEADER,
    Rule.HEADER_LATE: with_calls(header(id=None), fragment(LS, id="call_1")),
    Rule.BLANK_CONTINUATION: with_calls(header(), fragment(LS, id="", type="")),
    Rule.TYPE_MISSING: with_calls(header(LS, type=None)),
    Rule.INDEX_MISSING: with_calls(header(LS, index=None)),
    Rule.INDEX_OFFSET: with_calls(header(LS, index=1)),
    Rule.INDEX_REUSED: with_calls(header(LS), header(PWD, id="call_2")),
    Rule.INDEX_DRIFT: with_calls(header('{"command":'), fragment('"ls"}', index=1)),
    Rule.ID_MISSING: with_calls(header(LS, id=None)),
    Rule.ID_DUPLICATE: with_calls(header(LS), header(PWD, index=1)),
    Rule.ID_UNSTABLE: with_calls(header('{"command":'), fragment('"ls"}', id="call_2")),
    Rule.ID_REUSED: _spoilt("messages", {}, messages=[{"role": "assistant", "content": [_TOOL_USE]}]),
    Rule.ID_REUSED_KEPT: with_arguments(LS, messages=_CALLED_BEFORE),
    Rule.NAME_MANGLED: with_calls(header(LS, "functions.bash")),
    Rule.NAME_UNDECLARED: with_calls(header(LS, "shell")),
    Rule.CALL_RESENT: with_calls(header(LS), header(LS, index=1)),
    Rule.CALL_TYPE_WRONG: _spoilt("responses", {}, tools=[{"type": "custom", "name": "bash"}]),
    Rule.LEGACY_FUNCTION_CALL: chat(chunk({"function_call": header(LS)["function"]}), finish="function_call"),
    Rule.ARGUMENTS_OBJECT: OBJECT_ARGUMENTS,
    Rule.ARGUMENTS_MISPLACED: _spoilt("messages", {1: {"content_block": _TOOL_USE}, 2: None}),
    Rule.ARGUMENTS_DOUBLE_ENCODED: with_arguments(jsontext.dumps(LS)),
    Rule.ARGUMENTS_INVALID_JSON: with_arguments("{'command': 'ls',}"),
    Rule.ARGUMENTS_EMPTY: with_calls(header("", "git_status")),
    Rule.ARGUMENTS_CUMULATIVE: with_arguments('{"command"', LS),
    Rule.ARGUMENTS_PLACEHOLDER: with_arguments("{}", LS),
    Rule.ARGUMENTS_TRAILING_JUNK: with_arguments(LS, "}"),
    Rule.ARGUMENTS_CONCATENATED: with_arguments(LS, PWD, tools=request_for("chat")["tools"][:1]),
    Rule.ARGUMENTS_SCHEMA_TYPE: with_arguments('{"command":"ls","timeout":"30"}'),
    Rule.ARGUMENTS_MISSING: with_arguments(""),
    Rule.ARGUMENTS_UNREADABLE: with_arguments(LS, ',"timeout":30}'),
    Rule.FINISH_WRONG: with_calls(header(LS), finish="stop"),
    Rule.FINISH_WITHOUT_CALLS: says("Hi.", "tool_calls"),
    Rule.FINISH_EARLY: chat(STOP, HI),
    Rule.FINISH_MISSING: Sample([ROLE, HI, DONE]),
    Rule.FINISH_NONSTANDARD: says("Hi.", "eos"),
    Rule.FINISH_CROWDED: Sample([ROLE, chunk({"tool_calls": [header(LS)]}, "tool_calls"), DONE]),
    Rule.FINISH_UNKNOWN: with_calls(header(LS), finish="preempted"),
    Rule.TRUNCATED_CALL: with_arguments('{"command":"rm -r build'),
    Rule.REPLY_EMPTY: chat(chunk({"reasoning_content": "I should list it."})),
    Rule.CALL_LOST: chat(finish="tool_calls"),
    Rule.PARSER_FAILED: Sample([ROLE, HI, {"error": {"message": "XML syntax error on line 3: unexpected EOF"}}]),
    Rule.CALL_IN_ERROR: Sample([ROLE, HI, {"error": {"message": f"Failed to parse input at pos 3: {_LEAK}"}}]),
    Rule.TRUNCATED_REPLY: Sample([ROLE, HI]),
    Rule.MID_STREAM_ERROR: chat(calls(header(LS)), {"error": "The worker was lost."}),
    Rule.DAMAGED_EVENT: chat(calls(header('{"command":"rm -r out')), b'data: {"choi\n\n', calls(fragment('"}'))),
    Rule.INVALID_UTF8: chat(to_stream([HI]).replace(b"Hi.", b"Hi\xff")),
    Rule.REPLY_RESTARTED: _in_order("responses", 0, 1, 0, 1, 2, 3, 4, 5),
    Rule.DATA_AFTER_END: Sample([ROLE, HI, STOP, DONE, calls(header(LS))]),
    Rule.LIMIT_EXCEEDED: with_arguments('{"command":' + "[" * 130 + "]" * 130 + "}"),
}
