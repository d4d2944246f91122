"""Writes calls as each model family does. The texts are synthetic: no model was run."""

import json
from collections.abc import Callable
from typing import Any

type Call = tuple[str, dict[str, Any]]
type Render = Callable[[list[Call]], str]


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _raw(value, other=_json):
    return value if isinstance(value, str) else other(value)


def _python_scalars(value):
    return _json(value) if isinstance(value, dict | list) else repr(value)


def _each(call, *, before="", between="", after="") -> Render:
    return lambda calls: before + between.join(call(*one) for one in calls) + after


def _function_xml(wrapper, *, pad="\n", other=_json):
    def call(name, arguments):
        body = "".join(f"<parameter={k}>{pad}{_raw(v, other)}{pad}</parameter>\n" for k, v in arguments.items())
        return f"<{wrapper}>\n<function={name}>\n{body}</function>\n</{wrapper}>"

    return _each(call, between="\n")


def _invoke(prefix="", *, typed=False):
    def parameter(key, value):
        kind = f' string="{_json(isinstance(value, str))}"' if typed else ""
        return f'<{prefix}parameter name="{key}"{kind}>{_raw(value)}</{prefix}parameter>\n'

    def call(name, arguments):
        body = "".join(parameter(*member) for member in arguments.items())
        return f'<{prefix}invoke name="{name}">\n{body}</{prefix}invoke>'

    return call


def _invoke_xml(wrapper, prefix="", *, typed=False):
    return _each(_invoke(prefix, typed=typed), before=f"<{wrapper}>\n", between="\n", after=f"\n</{wrapper}>")


def _step3(name, arguments):
    invoke = _invoke("steptml:")(name, arguments)
    return f"<｜tool_call_begin｜>function<｜tool_sep｜>{invoke}<｜tool_call_end｜>"


def _muse(name, arguments):
    return f" to={name}<|message|>{_invoke_xml('atem:function_calls', 'atem:')([(name, arguments)])}"


def _type_name(value):
    names = {str: "string", bool: "boolean", dict: "object", list: "array", type(None): "null"}
    return names.get(type(value), "number")


def _kimi_k3(calls):
    def element(tag, attributes, body):
        return f"<|open|>{tag}{attributes}<|sep|>{body}<|close|>{tag}<|sep|>"

    def call(index, name, arguments):
        body = "".join(element("argument", f' key="{k}" type="{_type_name(v)}"', _raw(v)) for k, v in arguments.items())
        return element("call", f' tool="{name}" index="{index}"', body)

    body = "".join(call(index, *one) for index, one in enumerate(calls, 1))
    return f"<|close|>response<|sep|>{element('tools', '', body)}<|close|>message<|sep|>"


def _minicpm(name, arguments):
    def text(value):
        needs_cdata = any(character in value for character in "<&\n")
        return f"<![CDATA[{value}]]>" if needs_cdata else value

    body = "".join(f'<param name="{key}">{text(_raw(value))}</param>' for key, value in arguments.items())
    return f'<function name="{name}">{body}</function>'


def _pairs(*, wrapper="tool_call", stem="arg", prefix="", suffix="", gap="", separator="", typed=False):
    def element(tag, body):
        return f"<{prefix}{tag}{suffix}>{body}</{prefix}{tag}{suffix}>"

    def pair(key, value):
        kind = element("arg_type", _type_name(value)) + gap if typed else ""
        return element(f"{stem}_key", key) + gap + kind + element(f"{stem}_value", _raw(value)) + gap

    return lambda name, arguments: element(
        wrapper, name + separator + gap + "".join(pair(*a) for a in arguments.items())
    )


def _section(call, wrapper, gap="\n"):
    return _each(call, before=f"<{wrapper}>{gap}", between=gap, after=f"{gap}</{wrapper}>")


def _object(opener="", closer="", *, name="name", arguments="arguments"):
    return lambda tool, values: opener + _json({name: tool, arguments: values}) + closer


def _array(opener="", closer="", **keys):
    return _each(_object(**keys), before=f"{opener}[", between=", ", after=f"]{closer}")


def _kimi_k2(gap):
    def render(calls):
        tokens = ["<|tool_calls_section_begin|>"]
        for index, (name, arguments) in enumerate(calls):
            tokens += ["<|tool_call_begin|>", f"functions.{name}:{index}", "<|tool_call_argument_begin|>"]
            tokens += [_json(arguments), "<|tool_call_end|>"]
        return gap.join([*tokens, "<|tool_calls_section_end|>"])

    return render


def _deepseek(body, between):
    return _each(
        lambda name, arguments: f"<｜tool▁call▁begin｜>{body(name, _json(arguments))}<｜tool▁call▁end｜>",
        before="<｜tool▁calls▁begin｜>",
        between=between,
        after="<｜tool▁calls▁end｜>",
    )


def _plamo(calls):
    def element(tag, body):
        return f"<|plamo:begin_{tag}:plamo|>{body}<|plamo:end_{tag}:plamo|>"

    def call(name, arguments):
        body = element("tool_arguments", f"<|plamo:constrain|>json<|plamo:msg|>{_json(arguments)}")
        return element("tool_request", element("tool_name", name) + body)

    return element("tool_requests", "".join(call(*one) for one in calls))


def _messages(call, terminator):
    return _each(call, between=f"{terminator}<|start|>assistant")


def _beam(name, arguments):
    body = "\n".join(f'<rfl:parameter name="{k}">\n{_raw(v)}\n</rfl:parameter>' for k, v in arguments.items())
    return f" to={name}<|channel|>analysis <|constrain|>xml<|message|>{body}"


def _gemma(opener, closer, delimiter):
    def literal(value):
        if isinstance(value, dict):
            return "{" + ",".join(f"{key}:{literal(child)}" for key, child in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ",".join(map(literal, value)) + "]"
        return delimiter + value + delimiter if isinstance(value, str) else _json(value)

    return _each(lambda name, arguments: f"{opener}call:{name}{literal(arguments)}{closer}")


def _python(name, arguments):
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


def _minimax_m3(calls):
    prefix = "]<]minimax[>["

    def contents(value):
        if not isinstance(value, dict | list):
            return _raw(value)
        children = value.items() if isinstance(value, dict) else [("item", item) for item in value]
        return "".join(f"{prefix}<{key}>{contents(child)}{prefix}</{key}>" for key, child in children)

    body = "".join(f'{prefix}<invoke name="{n}">{contents(a)}{prefix}</invoke>\n' for n, a in calls)
    return f"{prefix}<tool_call>\n{body}{prefix}</tool_call>"


# Its first marker is a word or the end of a header, so it is only found at the start of a reply.
OPENS_THE_REPLY = {"muse", "harmony-recipient-first", "beam"}
# Its tokens were stripped, so it counts only as the whole reply.
MARKERLESS = {"bare-json", "bare-json-array", "bare-name-json", "bare-python", "bare-harmony"}

FAMILIES: dict[str, Render] = {
    "qwen3-coder": _function_xml("tool_call", other=_python_scalars),
    "nemotron3": _function_xml("tool_call"),
    "mimo": _function_xml("tool_call", pad=""),
    "seed-oss": _function_xml("seed:tool_call", pad="", other=repr),
    "zaya": _function_xml("zyphra_tool_call"),
    "anthropic-style": _invoke_xml("function_calls"),
    "anthropic-prefixed": _invoke_xml("antml:function_calls", "antml:"),
    "minimax-m2": _invoke_xml("minimax:tool_call"),
    "ernie5.5": _invoke_xml("ernie:tool_call"),
    "dots": _invoke_xml("dots_function_call"),
    "muse": _messages(_muse, "<|eom|>"),
    "step3": _each(_step3, before="<｜tool_calls_begin｜>", after="<｜tool_calls_end｜>"),
    "deepseek-v3.2": _invoke_xml("｜DSML｜function_calls", "｜DSML｜", typed=True),
    "deepseek-v4": _invoke_xml("｜DSML｜tool_calls", "｜DSML｜", typed=True),
    "deepseek-v4.1": _invoke_xml("｜DSML｜ calls", "｜DSML｜ ", typed=True),
    "gigachat4": _invoke_xml("｜GCML｜tool_calls", "｜GCML｜", typed=True),
    "kimi-k3": _kimi_k3,
    "minicpm5": _each(_minicpm, between="\n"),
    "glm4.5": _each(_pairs(gap="\n"), between="\n"),
    "glm4.7": _each(_pairs()),
    "hunyuan3": _section(_pairs(gap="\n", separator="<tool_sep>"), "tool_calls"),
    "hunyuan4": _section(_pairs(suffix=":0a1b2c3d"), "tool_calls:0a1b2c3d", gap=""),
    "iquest": _each(_pairs(wrapper="iquest_tool_call")),
    "k2-horizon": _section(_pairs(prefix="ifm|", gap="\n", typed=True), "ifm|tool_calls"),
    "xing4": _each(_pairs(stem="param")),
    "hermes": _each(_object("<tool_call>\n", "\n</tool_call>"), between="\n"),
    "longcat": _each(_object("<longcat_tool_call>\n", "\n</longcat_tool_call>"), between="\n"),
    "granite3.0": _array("<|tool_call|>"),
    "granite3.1": _array("<tool_call>"),
    "granite-20b": _each(_object("<function_call> "), between="\n"),
    "llama3": _each(_object(arguments="parameters"), before="<|python_tag|>", between="; ", after="<|eom_id|>"),
    "mistral-v3": _array("[TOOL_CALLS] "),
    "hunyuan-a13b": _array("<tool_calls>", "</tool_calls>"),
    "qwen2.5-coder": _each(_object("<tools>\n", "\n</tools>"), between="\n"),
    "phi4-mini": _array("functools"),
    "cohere": _array("<|START_ACTION|>", "<|END_ACTION|>", name="tool_name", arguments="parameters"),
    "internlm": _each(_object("<|action_start|><|plugin|>\n", "<|action_end|>", arguments="parameters")),
    "apertus": lambda calls: f"<|tools_prefix|>{_json([dict([call]) for call in calls])}<|tools_suffix|>",
    "inkling": _each(
        lambda name, arguments: (
            f"<|message_model|>{name}<|content_invoke_tool_json|>"
            + _object(closer="<|end_message|>", arguments="args")(name, arguments)
        )
    ),
    "gigachat3": _each(_object("<|message_sep|>\n\nfunction call<|role_sep|>\n")),
    "gigachat3.1": _each(_object("<|function_call|>")),
    "ergo": _each(_object("<ctrl3>", "<ctrl4>")),
    "kimi-k2": _kimi_k2(""),
    "kimi-k2-spaced": _kimi_k2(" "),
    "deepseek-v3": _deepseek(lambda name, body: f"function<｜tool▁sep｜>{name}\n```json\n{body}\n```", "\n"),
    "deepseek-v3.1": _deepseek(lambda name, body: f"{name}<｜tool▁sep｜>{body}", ""),
    "mistral-v11": _each(lambda name, arguments: f"[TOOL_CALLS]{name}[ARGS]{_json(arguments)}"),
    "plamo3": _plamo,
    "harmony": _messages(
        lambda name, arguments: (
            f"<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>" + _json(arguments)
        ),
        "<|call|>",
    ),
    "harmony-recipient-first": _messages(
        lambda name, arguments: f" to=functions.{name}<|channel|>commentary json<|message|>{_json(arguments)}",
        "<|call|>",
    ),
    "beam": lambda calls: _messages(_beam, "<|end|>")(calls) + "<|call|>",
    "gemma4": _gemma("<|tool_call>", "<tool_call|>", '<|"|>'),
    "functiongemma": _gemma("<start_function_call>", "<end_function_call>", "<escape>"),
    "lfm2": _each(_python, before="<|tool_call_start|>[", between=", ", after="]<|tool_call_end|>"),
    "llama4": _each(_python, before="<|python_start|>[", between=", ", after="]<|python_end|>"),
    "olmo3": _each(_python, before="<function_calls>", between="\n", after="</function_calls>"),
    "minimax-m3": _minimax_m3,
    "bare-json": _each(_object(arguments="parameters"), between="; "),
    "bare-json-array": _array(),
    "bare-name-json": _each(lambda name, arguments: name + _json(arguments)),
    "bare-python": _each(_python, before="[", between=", ", after="]"),
    "bare-harmony": _each(lambda name, arguments: f"assistantcommentary to=functions.{name} json{_json(arguments)}"),
}

GRAMMARS: dict[str, str] = {
    "markup-function-xml": "qwen3-coder",
    "markup-invoke-xml": "deepseek-v4",
    "markup-arg-key-value": "glm4.7",
    "markup-tagged-json": "hermes",
    "markup-header-json": "kimi-k2",
    "markup-channels": "harmony",
    "markup-object-notation": "gemma4",
    "markup-pythonic": "lfm2",
    "markup-nested-elements": "minimax-m3",
}
