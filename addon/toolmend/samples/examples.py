"""One small reply for each rule that a reply alone can show. `toolmend rules NAME` runs them."""

from typing import Any

from .. import jsontext
from ..jsontext import Json
from ..rules import Rule
from .events import Part, calls, chunk, fragment, header, reply
from .field_reports import CALL_IN_REASONING, OBJECT_ARGUMENTS, REPEATED_HEADER
from .sample import DONE, Sample, request_for, to_stream

_LS, _PWD = '{"command":"ls"}', '{"command":"pwd"}'
_ROLE, _HI, _STOP = chunk({"role": "assistant"}), chunk({"content": "Hi."}), chunk(finish="stop")
_TAGGED = f'<tool_call>{{"name":"bash","arguments":{_LS}}}</tool_call>'
_NESTED = '§<tool_call>§<invoke name="bash">§<command>ls§</command>§</invoke>§</tool_call>'.replace(
    "§", "]<]minimax[>["
)
_CALLED_BEFORE = [{"role": "assistant", "tool_calls": [header(_LS)]}, {"role": "tool", "content": "a.txt"}]


def _chat(*events: Json | bytes, finish: str = "stop", **asks: Any) -> Sample:
    return Sample([_ROLE, *events, chunk(finish=finish), DONE], asks=asks)


def _calls(*entries: Json, finish: str = "tool_calls", **asks: Any) -> Sample:
    return _chat(*map(calls, entries), finish=finish, **asks)


def _arguments(first: str, *more: str, **asks: Any) -> Sample:
    return _calls(header(first), *map(fragment, more), **asks)


def _says(text: str, finish: str = "stop", **asks: Any) -> Sample:
    return _chat(chunk({"content": text}), finish=finish, **asks)


def _spoilt(protocol: str, edits: dict[int, Json | None], parts: tuple[Part, ...] = (), **asks: Any) -> Sample:
    """A valid reply, by default one call, in which some events have fields replaced or are left out."""
    events = reply(protocol, parts or [Part([_LS], "bash")])
    edited = ((event, edits.get(position, {})) for position, event in enumerate(events))
    return Sample([jsontext.as_object(event) | edit for event, edit in edited if edit is not None], protocol, asks)


def _in_order(protocol: str, *positions: int) -> Sample:
    events = reply(protocol, [Part([_LS], "bash")])
    return Sample([events[position] for position in positions], protocol)


_WHOLE_MESSAGE = {"index": 0, "message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
_TOOL_USE = {"type": "tool_use", "id": "call_1", "name": "bash", "input": {"command": "ls"}}

EXAMPLES: dict[Rule, Sample] = {
    Rule.SSE_FRAMING: _chat(to_stream([_HI])[:-1], b"data: ping\n\n"),
    Rule.WRONG_MODE: Sample([jsontext.to_bytes(chunk(object="chat.completion", choices=[_WHOLE_MESSAGE]))]),
    Rule.CHUNK_SHAPE: _chat(chunk(choices=[{"delta": {"content": "Hi."}}])),
    Rule.CHUNK_ID_UNSTABLE: _chat(_HI | {"id": "chatcmpl-other"}),
    Rule.DONE_MARKER: Sample([_ROLE, _HI, _STOP]),
    Rule.ROLE_WRONG: _chat(chunk({"role": "assistant", "content": "Hi."})),
    Rule.EMPTY_TOOL_CALLS: _chat(chunk({"content": "Hi.", "tool_calls": []})),
    Rule.DELTA_PADDING: _chat(chunk({"content": "Hi.", "function_call": None, "extra_fields": None})),
    Rule.DELTA_LAYOUT: _chat(chunk({"content": "Listing.", "tool_calls": [header(_LS)]}), finish="tool_calls"),
    Rule.CONTENT_PARTS: _chat(chunk({"content": [{"type": "text", "text": "Hi."}]})),
    Rule.MESSAGE_FOR_DELTA: Sample([_ROLE, _HI, chunk(choices=[_WHOLE_MESSAGE]), DONE]),
    Rule.CHOICES_SPLIT: _chat(_HI, chunk(choices=[{"index": 1, "delta": {"tool_calls": [header(_LS)]}}])),
    Rule.USAGE_SHAPE: _chat(_HI | {"usage": {}}),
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
    Rule.HEADER_LATE: _calls(header(id=None), fragment(_LS, id="call_1")),
    Rule.BLANK_CONTINUATION: _calls(header(), fragment(_LS, id="", type="")),
    Rule.TYPE_MISSING: _calls(header(_LS, type=None)),
    Rule.INDEX_MISSING: _calls(header(_LS, index=None)),
    Rule.INDEX_OFFSET: _calls(header(_LS, index=1)),
    Rule.INDEX_REUSED: _calls(header(_LS), header(_PWD, id="call_2")),
    Rule.INDEX_DRIFT: _calls(header('{"command":'), fragment('"ls"}', index=1)),
    Rule.ID_MISSING: _calls(header(_LS, id=None)),
    Rule.ID_DUPLICATE: _calls(header(_LS), header(_PWD, index=1)),
    Rule.ID_UNSTABLE: _calls(header('{"command":'), fragment('"ls"}', id="call_2")),
    Rule.ID_REUSED: _spoilt("messages", {}, messages=[{"role": "assistant", "content": [_TOOL_USE]}]),
    Rule.ID_REUSED_KEPT: _arguments(_LS, messages=_CALLED_BEFORE),
    Rule.NAME_MANGLED: _calls(header(_LS, "functions.bash")),
    Rule.NAME_UNDECLARED: _calls(header(_LS, "shell")),
    Rule.CALL_RESENT: _calls(header(_LS), header(_LS, index=1)),
    Rule.CALL_TYPE_WRONG: _spoilt("responses", {}, tools=[{"type": "custom", "name": "bash"}]),
    Rule.LEGACY_FUNCTION_CALL: _chat(chunk({"function_call": header(_LS)["function"]}), finish="function_call"),
    Rule.ARGUMENTS_OBJECT: OBJECT_ARGUMENTS,
    Rule.ARGUMENTS_MISPLACED: _spoilt("messages", {1: {"content_block": _TOOL_USE}, 2: None}),
    Rule.ARGUMENTS_DOUBLE_ENCODED: _arguments(jsontext.dumps(_LS)),
    Rule.ARGUMENTS_INVALID_JSON: _arguments("{'command': 'ls',}"),
    Rule.ARGUMENTS_EMPTY: _calls(header("", "git_status")),
    Rule.ARGUMENTS_CUMULATIVE: _arguments('{"command"', _LS),
    Rule.ARGUMENTS_PLACEHOLDER: _arguments("{}", _LS),
    Rule.ARGUMENTS_TRAILING_JUNK: _arguments(_LS, "}"),
    Rule.ARGUMENTS_CONCATENATED: _arguments(_LS, _PWD, tools=request_for("chat")["tools"][:1]),
    Rule.ARGUMENTS_SCHEMA_TYPE: _arguments('{"command":"ls","timeout":"30"}'),
    Rule.ARGUMENTS_MISSING: _arguments(""),
    Rule.ARGUMENTS_UNREADABLE: _arguments(_LS, ',"timeout":30}'),
    Rule.FINISH_WRONG: _calls(header(_LS), finish="stop"),
    Rule.FINISH_WITHOUT_CALLS: _says("Hi.", "tool_calls"),
    Rule.FINISH_EARLY: _chat(_STOP, _HI),
    Rule.FINISH_MISSING: Sample([_ROLE, _HI, DONE]),
    Rule.FINISH_NONSTANDARD: _says("Hi.", "eos"),
    Rule.FINISH_CROWDED: Sample([_ROLE, chunk({"tool_calls": [header(_LS)]}, "tool_calls"), DONE]),
    Rule.FINISH_UNKNOWN: _calls(header(_LS), finish="preempted"),
    Rule.TRUNCATED_CALL: _arguments('{"command":"rm -r build'),
    Rule.TRUNCATED_REPLY: Sample([_ROLE, _HI]),
    Rule.MID_STREAM_ERROR: _chat(calls(header(_LS)), {"error": "The worker was lost."}),
    Rule.DAMAGED_EVENT: _chat(calls(header('{"command":"rm -r out')), b'data: {"choi\n\n', calls(fragment('"}'))),
    Rule.INVALID_UTF8: _chat(to_stream([_HI]).replace(b"Hi.", b"Hi\xff")),
    Rule.REPLY_RESTARTED: _in_order("responses", 0, 1, 0, 1, 2, 3, 4, 5),
    Rule.DATA_AFTER_END: Sample([_ROLE, _HI, _STOP, DONE, calls(header(_LS))]),
    Rule.LIMIT_EXCEEDED: _arguments('{"command":' + "[" * 130 + "]" * 130 + "}"),
    Rule.MARKUP_FUNCTION_XML: CALL_IN_REASONING,
    Rule.MARKUP_INVOKE_XML: _says('<invoke name="bash"><parameter name="command">ls</parameter></invoke>'),
    Rule.MARKUP_ARG_KEY_VALUE: _says("<tool_call>bash<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>"),
    Rule.MARKUP_TAGGED_JSON: _says(_TAGGED),
    Rule.MARKUP_HEADER_JSON: _says(f"[TOOL_CALLS]bash[ARGS]{_LS}"),
    Rule.MARKUP_CHANNELS: _says(f"<|channel|>commentary to=functions.bash<|message|>{_LS}<|call|>"),
    Rule.MARKUP_OBJECT_NOTATION: _says('<|tool_call>call:bash{command:<|"|>ls<|"|>}<tool_call|>'),
    Rule.MARKUP_PYTHONIC: _says('<|tool_call_start|>[bash(command="ls")]<|tool_call_end|>'),
    Rule.MARKUP_NESTED_ELEMENTS: _says(_NESTED),
    Rule.MARKUP_MARKERLESS: _says(f'{{"name":"bash","arguments":{_LS}}}'),
    Rule.MARKUP_FRAMING: _says(
        "<|channel|>analysis<|message|>Greet.<|end|><|start|>assistant<|channel|>final<|message|>Hi."
    ),
    Rule.MARKUP_BESIDE_NATIVE_CALL: _chat(chunk({"content": _TAGGED}), calls(header(_LS)), finish="tool_calls"),
    Rule.MARKUP_NOT_PERMITTED: _says(_TAGGED, tool_choice="none"),
    Rule.MARKUP_QUOTED: _says(f"Write `{_TAGGED}`."),
    Rule.MARKUP_ECHOED: _says(_TAGGED, messages=[{"role": "tool", "content": _TAGGED}]),
    Rule.MARKUP_DRAFTED: _chat(chunk({"reasoning_content": _TAGGED}), chunk({"content": "No need."})),
    Rule.MARKUP_MENTIONED: _says("Qwen opens a call with <tool_call>, on a line of its own."),
    Rule.MARKUP_LOOKALIKE: _says(f'{{"name":"bash","arguments":{_LS}}}', response_format={"type": "json_object"}),
    Rule.MARKUP_UNDECLARED: _says(_TAGGED.replace("bash", "shell")),
    Rule.MARKUP_CUT_SHORT: _says("<tool_call>\n<function=bash>\n<parameter=command>\nrm -r build", "length"),
    Rule.MARKUP_AMBIGUOUS: _chat(chunk({"content": _TAGGED}), calls(header(_PWD)), finish="tool_calls"),
}
