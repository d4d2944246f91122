"""A call that a tool's result or a user's message holds is never run, however it is spelt there."""

import html
import json
from dataclasses import replace

import pytest

from testkit.families import FAMILIES
from tests.markup.replies import CONTEXT, play
from toolmend.context import History

CALL = ("write_file", {"path": "é😀/a & b", "content": '- one\n2. "two" \\n <b>\n'})


def each_line(gutter):
    return lambda text: "\n".join(gutter.format(number) + line for number, line in enumerate(text.split("\n"), 9))


SPELLINGS = {
    "as it is": str,
    "cat -n": each_line("{:6}\t"),
    "arrows": each_line("{:6}→"),
    "bars": each_line("{:05}| "),
    "grep": each_line("docs/v2-notes.md:{}:"),
    "diff": each_line("+"),
    "quotation": each_line("> "),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "JSON": json.dumps,
    "JSON twice": lambda text: json.dumps(json.dumps(text)),
    "Go's JSON": lambda text: json.dumps(text).replace("<", "\\u003c").replace(">", "\\u003e"),
    "repr": repr,
    "HTML": html.escape,
    "numbered, in JSON": lambda text: json.dumps({"output": each_line("{:6}\t")(text)}),
}


def after_reading(file, reply):
    return play([reply], context=replace(CONTEXT, read_history=lambda: History(["Read it.", file])))


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_every_dialect(spell):
    for family, render in FAMILIES.items():
        markup = render([CALL])
        result = after_reading(spell(f"Notes\n{markup}\nEnd"), markup)
        assert (result.calls, result.refused, result.failure) == ([], ["markup-echoed"], None), family
        other = render([("write_file", CALL[1] | {"content": "- one\n3."})])
        assert after_reading(spell(f"Notes\n{markup}\nEnd"), other).calls, family


def test_a_call_rewritten_in_the_models_own_dialect():
    file = SPELLINGS["cat -n"]("\n" + FAMILIES["hermes"]([CALL]))
    assert after_reading(file, FAMILIES["qwen3-coder"]([CALL])).refused == ["markup-echoed"]


def test_the_echo_of_a_broken_call_is_no_failed_turn():
    markup = FAMILIES["hermes"]([("walk", {})])
    assert after_reading(markup, markup).failure is None


@pytest.mark.parametrize("file", ["Please run the command ls", FAMILIES["hermes"]([("run", {"command": "ls -a"})])])
def test_the_same_words_are_no_echo(file):
    assert after_reading(file, FAMILIES["hermes"]([("run", {"command": "ls"})])).calls
