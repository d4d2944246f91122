"""Examples of calls that miss their tool by a little."""

from ...rules import Rule
from ..events import header
from ..sample import Sample, request_for
from .shorthand import LS, with_arguments, with_calls

_PATHS = {"type": "object", "properties": {"paths": {"type": "array", "items": {"type": "string"}}}}
_WRAPPED = f'{{"tool_uses":[{{"recipient_name":"functions.bash","parameters":{LS}}}]}}'

EXAMPLES: dict[Rule, Sample] = {
    Rule.NAME_NEAR_MISS: with_calls(header(LS, name="Bash")),
    Rule.KEY_NEAR_MISS: with_arguments('{"Command":"ls"}'),
    Rule.NULL_FOR_OPTIONAL: with_arguments('{"command":"ls","timeout":null}'),
    Rule.ITEM_FOR_LIST: with_calls(
        header('{"paths":"README.md"}', name="read_files"), tools=request_for("chat", {"read_files": _PATHS})["tools"]
    ),
    Rule.CALL_WRAPPED: with_calls(header(_WRAPPED, name="multi_tool_use.parallel")),
    Rule.ESCAPE_INVALID: with_arguments(r'{"command":"type C:\Users\new.txt"}'),
    Rule.INTEGER_AS_FLOAT: with_arguments('{"command":"ls","timeout":4.0}'),
    Rule.ARGUMENTS_UNFIT: with_arguments('{"cmd":"ls"}'),
}
