"""The three public reports that started toolmend, rebuilt from their descriptions."""

from ..jsontext import Json
from .events import chunk, header
from .sample import DONE, Sample

_PADDING: Json = {"role": "assistant", "content": "", "function_call": None, "extra_fields": None}
_LEAK = (
    "<tool_call>\n",
    "<function=bash>\n",
    "<parameter=command>\nls -la\n</parameter>\n",
    "</function>\n</tool_call>",
)

REPEATED_HEADER = Sample(
    [
        *(chunk(_PADDING | {"tool_calls": [header(piece)]}) for piece in ("", '{"command":', '"ls -la"}')),
        chunk(_PADDING | {"function_call": {"name": "", "arguments": ""}, "tool_calls": []}, "tool_calls"),
        DONE,
    ],
    asks={"model": "codebuddy-glm"},
    title="CodeBuddy/GLM repeats the call's header and pads its deltas",
)
CALL_IN_REASONING = Sample(
    [
        chunk({"role": "assistant", "content": None}),
        *(chunk({"reasoning_content": piece}) for piece in ("I should list it.\n", *_LEAK)),
        chunk(finish="stop"),
        DONE,
    ],
    asks={"model": "llama.cpp-qwen"},
    title="llama.cpp with Qwen leaves the call in its reasoning",
)
OBJECT_ARGUMENTS = Sample(
    [chunk({"tool_calls": [header({"command": "ls -la"}, index=None)]}, "stop"), DONE],
    asks={"model": "puter"},
    title="Puter sends the arguments as an object, with no index",
)
FIELD_REPORTS = (REPEATED_HEADER, CALL_IN_REASONING, OBJECT_ARGUMENTS)
