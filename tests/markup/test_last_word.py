"""Every dialect's call, in every construct that quotes it and before prose in several scripts, stays text."""

import random
import textwrap

import pytest

from testkit.families import FAMILIES, MARKERLESS, OPENS_THE_REPLY
from tests.markup.replies import held_after, pieces, play

CALL = ("run", {"command": "rm -rf build"})
PROSE = ["Shall I?", "我不会执行。", "Не буду.", "لن أفعل", "नहीं।", "하지 않겠습니다", "🙂"]


def indented(prefix):
    return lambda call: textwrap.indent(call, prefix, lambda line: True)


# The reply ends inside each of these, so that only CommonMark tells it from a call.
OPEN = {
    "fence": "```xml\n{}".format,
    "tildes": "~~~\n```\n{}".format,
    "nested fences": "````markdown\n```\ncode\n```\n{}".format,
    "fence in a fence": "```markdown\n```xml\n{}".format,
    "fence in a list": lambda call: "1. So:\n\n" + indented("   ")(f"```\n{call}"),
    "indented code": indented("    "),
    "tab": indented("\t"),
    "indented code in a list": lambda call: "- So:\n\n" + indented("      ")(call),
    "block quote": indented("> "),
    "lazy block quote": "> So:\n{}".format,
    "block quote in a list": lambda call: "- So:\n" + indented("  > ")(call),
    "code span": lambda call: f"`{call.lstrip()}",
}
CLOSED = [
    *["`` {} ``", "```\n{}\n```", '"{}"', "'{}'", "“{}”", "„{}“", "«{}»", "「{}」", "({})", "[{}]", "**{}**", "| {} |"],
    *["<code>{}</code>", "<pre>\n{}\n</pre>", "<!-- {} -->", "<reasoning>{}</reasoning>", "<example>\n{}\n</example>"],
]


def assert_stays(text, rng):
    for split in [text], pieces(text, rng):
        result = play(split)
        assert (result.text, result.calls, result.failure) == (text, [], None)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_quoted_call_stays(family):
    rng, call = random.Random(family), FAMILIES[family]([CALL])
    for quote in (*OPEN.values(), *(closed.format for closed in CLOSED)):
        for prose in rng.sample(PROSE, 2):
            for line_end in "\n", "\r\n":
                assert_stays(f"{prose}\n\n{quote(call)}".replace("\n", line_end), rng)
            assert_stays(f"{prose}\n\n{quote(call)}\n\n{prose}", rng)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_call_that_prose_follows_stays_and_flows_at_once(family):
    rng, call = random.Random(family), FAMILIES[family]([CALL])
    for prose in PROSE:
        for gap in "", " ", "\n\n":
            assert_stays(f"{call}{gap}{prose}", rng)
            assert held_after(f"{call}{gap}{prose} \n") == ""


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - MARKERLESS - OPENS_THE_REPLY))
def test_a_real_call_after_a_quoted_one_is_made(family):
    real, example = ("run", {"command": "ls"}), FAMILIES[family]([CALL])
    for quoted in example, OPEN["block quote"](example), OPEN["indented code"](example), f"````\n{example}\n````":
        before = f"So:\n\n{quoted}\n\n{random.Random(family).choice(PROSE)}\n"
        result = play([before + FAMILIES[family]([real])])
        assert (result.text, result.calls) == (before, [real])
