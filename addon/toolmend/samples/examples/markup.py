"""Examples of calls that leak as text, and of markup that is no call."""

from ...rules import Rule
from ..events import calls, chunk, header
from ..field_reports import CALL_IN_REASONING
from ..sample import Sample
from .shorthand import LS, PWD, chat, says

_TAGGED = f'<tool_call>{{"name":"bash","arguments":{LS}}}</tool_call>'
_NESTED = '§<tool_call>§<invoke name="bash">§<command>ls§</command>§</invoke>§</tool_call>'.replace(
    "§", "]<]minimax[>["
)

EXAMPLES: dict[Rule, Sample] = {
    Rule.MARKUP_FUNCTION_XML: CALL_IN_REASONING,
    Rule.MARKUP_INVOKE_XML: says('<invoke name="bash"><parameter name="command">ls</parameter></invoke>'),
    Rule.MARKUP_ARG_KEY_VALUE: says("<tool_call>bash<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>"),
    Rule.MARKUP_TAGGED_JSON: says(_TAGGED),
    Rule.MARKUP_HEADER_JSON: says(f"[TOOL_CALLS]bash[ARGS]{LS}"),
    Rule.MARKUP_CHANNELS: says(f"<|channel|>commentary to=functions.bash<|message|>{LS}<|call|>"),
    Rule.MARKUP_OBJECT_NOTATION: says('<|tool_call>call:bash{command:<|"|>ls<|"|>}<tool_call|>'),
    Rule.MARKUP_PYTHONIC: says('<|tool_call_start|>[bash(command="ls")]<|tool_call_end|>'),
    Rule.MARKUP_NESTED_ELEMENTS: says(_NESTED),
    Rule.MARKUP_BRACKET_CALL: says(f"[Tool call: bash({LS})]"),
    Rule.MARKUP_MARKERLESS: says(f'{{"name":"bash","arguments":{LS}}}'),
    Rule.MARKUP_FRAMING: says(
        "<|channel|>analysis<|message|>Greet.<|end|><|start|>assistant<|channel|>final<|message|>Hi."
    ),
    Rule.MARKUP_BESIDE_NATIVE_CALL: chat(chunk({"content": _TAGGED}), calls(header(LS)), finish="tool_calls"),
    Rule.MARKUP_NOT_PERMITTED: says(_TAGGED, tool_choice="none"),
    Rule.MARKUP_QUOTED: says(f"Write `{_TAGGED}`."),
    Rule.MARKUP_ECHOED: says(_TAGGED, messages=[{"role": "tool", "content": _TAGGED}]),
    Rule.MARKUP_DRAFTED: chat(chunk({"reasoning_content": _TAGGED}), chunk({"content": "No need."})),
    Rule.MARKUP_MENTIONED: says("Qwen opens a call with <tool_call>, on a line of its own."),
    Rule.MARKUP_LOOKALIKE: says(f'{{"name":"bash","arguments":{LS}}}', response_format={"type": "json_object"}),
    Rule.MARKUP_UNDECLARED: says(_TAGGED.replace("bash", "shell")),
    Rule.MARKUP_CUT_SHORT: says("<tool_call>\n<function=bash>\n<parameter=command>\nrm -r build", "length"),
    Rule.MARKUP_AMBIGUOUS: chat(chunk({"content": _TAGGED}), calls(header(PWD)), finish="tool_calls"),
}
