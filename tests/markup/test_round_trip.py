"""Random calls, written as each family writes them, come back exactly, and never shortened."""

import random

import pytest

from testkit.families import FAMILIES, GRAMMARS, MARKERLESS, OPENS_THE_REPLY
from tests.markup.replies import pieces, play, recover, tool
from toolmend import jsontext
from toolmend.context import RequestContext

NAMES = ["read", "read_file", "tracker__get-ticket", "fs.write", "Bash", "to_json"]
KEYS = ["path", "from", "max-lines", "name", "type", "oldText", "item", "città"]
FRAGMENTS = [
    *[
        "a",
        "word ",
        " ",
        "  ",
        "\n",
        "\n\n",
        "\t",
        "\r\n",
        "é",
        "数学",
        "😀",
        "\u2028",
        "\x00",
        "007",
        "1.50",
    ],
    *["true", "null", '"', "'", '"""', "\\", "\\n", '\\"', "{", "}", "[", "]", "(", ")", ",", ":", "=", ";"],
    *["<", ">", "a < b", "<div>", "</div>", "&amp;", "&", "`", "```\n", "<think>", "</think>", '{"a": 1}'],
    *["</parameter> x", "</arg_value> x", "</tool_call> x", "</function> x", "</invoke> x", "[TOOL_CALLS] x"],
]
SCALARS = {
    "integer": [0, -7, 2**70],
    "number": [1.5, -1e-05, 3],
    "boolean": [True, False],
}


def random_text(rng):
    return "x" * rng.randint(0, 1) + "".join(rng.choices(FRAGMENTS, k=rng.randint(0, 6)))


def random_value(rng, depth=0):
    """A schema, and a value that fits it."""
    kind = rng.choice(["string"] * 4 + list(SCALARS) + (["array", "object"] if depth < 2 else []))
    if kind == "string":
        return {"type": kind}, random_text(rng)
    if kind == "array":
        schema, item = random_value(rng, depth + 1)
        return {"type": kind, "items": schema}, [item] * rng.randint(0, 2)
    if kind == "object":
        members = {key: random_value(rng, depth + 1) for key in rng.sample(KEYS, rng.randint(0, 3))}
        schema = {"type": kind, "properties": {key: schema for key, (schema, _) in members.items()}}
        return schema, {key: value for key, (_, value) in members.items()}
    return {"type": kind}, rng.choice(SCALARS[kind])


def random_calls(rng, family):
    tools, calls = [], []
    for name in rng.sample(NAMES, rng.randint(1, 3)):
        members = {key: random_value(rng) for key in rng.sample(KEYS, rng.randint(0, 3))}
        arguments = {key: value for key, (_, value) in members.items()}
        if family in ("mimo", "seed-oss"):  # They do not pad, so a first newline would be taken for padding.
            arguments = {key: "x" + value if isinstance(value, str) else value for key, value in arguments.items()}
        tools.append(tool(name, members, **{key: schema for key, (schema, _) in members.items()}))
        calls.append((name, arguments))
    return RequestContext(tools), calls


def same_calls(got, wanted):
    return jsontext.same([list(call) for call in got], [list(call) for call in wanted])


@pytest.mark.parametrize("family", FAMILIES)
def test_calls_come_back_exactly(family):
    rng = random.Random(family)
    for _ in range(8):
        context, calls = random_calls(rng, family)
        before = "" if family in MARKERLESS | OPENS_THE_REPLY else rng.choice(["", "On it.", "See `a < b`.\n\n"])
        after = rng.choice(["", "\n", " <|im_end|>"])
        result = recover(before + FAMILIES[family](calls) + after, context=context)
        assert same_calls(result.calls, calls)
        assert (result.text, result.refused) == (before, [])


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - MARKERLESS - OPENS_THE_REPLY))
def test_calls_may_end_the_reasoning_or_run_on_into_the_content(family):
    rng = random.Random(family)
    for _ in range(8):
        context, calls = random_calls(rng, family)
        text = FAMILIES[family](calls[:1])
        cut = rng.choice([len(text), rng.randint(1, len(text))])
        result = play(pieces(text[cut:], rng), pieces("Let me see.\n" + text[:cut], rng), context=context)
        assert same_calls(result.calls, calls[:1]), (text[:cut], text[cut:])
        assert (result.text, result.found[0].in_reasoning) == ("", True)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_cut_never_shortens_a_value(family):
    """The finish claims success, as some servers' does after a cut."""
    context = RequestContext([tool("write", ["path", "text", "mode"], path="string", text="string", mode="integer")])
    call = ("write", {"path": "a, b", "text": 'x = {"k": [1]}\n</p> ")]}', "mode": 420})
    text = FAMILIES[family]([call])
    for cut in range(len(text)):
        result = play([text[:cut]], context=context)
        assert result.calls in ([], [call])
        assert result.calls or result.text == text[:cut] or result.edit_rules == {"markup-framing"}


@pytest.mark.parametrize(("rule", "family"), GRAMMARS.items())
def test_each_grammar_has_its_own_rule(rule, family):
    text = FAMILIES[family]([("run", {"command": "ls"})])
    result = recover(text)
    assert {str(call.rule) for call in result.found} == result.edit_rules == {rule}
    kept = recover(text, disabled=[rule])
    assert (kept.text, kept.calls, kept.refused) == (text, [], [])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_twin_of_a_native_call_is_removed(family):
    call = ("run", {"command": "ls", "timeout": 5})
    result = recover(FAMILIES[family]([call]), native=[call])
    assert (result.text, result.calls, result.edit_rules) == ("", [], {"markup-beside-native-call"})
