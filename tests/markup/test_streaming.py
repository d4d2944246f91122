"""What waits and what flows, on ordinary text and on damaged markup."""

import importlib.util
import random
from pathlib import Path

import pytest

from testkit.families import FAMILIES
from tests.markup.replies import CONTEXT, held_after, pieces, play, recover
from toolmend.markup import Recovery

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("Hello", ""),
        ("I will call", ""),
        ("this function", ""),
        ("some `code`\n```\n", ""),
        ("a <", "<"),
        ("a < b", ""),
        ("a <div", ""),
        ("a <tool_c", "<tool_c"),
        ("a <tool_cat", ""),
        ("xs[0", ""),
        ("wrap(f", ""),
        ("wrap(a, c", ""),
        ("Done. c", "c"),
        ("a </function> b", ""),
        ("a <tool_call> opens it", "<tool_call> opens it"),
        ("a <tool_call> opens it.\n", ""),
        ('{"title": "A long', ""),
        ('{"name": "Ada", "bio": "A long', ""),
        ('{"name": "run", "version": "1', ""),
        ('{"name": "run", "arguments": {', '{"name": "run", "arguments": {'),
        ("[1, 2", ""),
        ("[a link", ""),
        ("run t", ""),
        ("<think>So <tool_call>get_time</tool_call> or <tool_", "<tool_"),
        ("a <function=walk>\n<parameter=path>\nlong", "<function=walk>\n<parameter=path>\nlong"),
        ('a <tool_call>{"name": "walk", "arguments": {}} is', ""),
        ("a <tool_call>run</tool_call>", ""),
        ("a\nru", "ru"),
        ("a\nrun>\n", "run>\n"),
        ("a\nrun>\nls", ""),
        ("a\nrunn", ""),
        ("a ru", ""),
        ("a ` b <tool_call> x", "<tool_call> x"),
        ("a ` b <tool_call> x` y", ""),
        ("> <function=run>\n<parameter=command>\nlong", ""),
        ("```\n<function=run>\n<parameter=command>\nlong", ""),
        ("a <tool_call>get_time</tool_call> \n", "<tool_call>get_time</tool_call> \n"),
        ("a <tool_call>get_time</tool_call> 我", ""),
        ("a\n</tool_call>\nb", ""),
        ("<|channel>thought\nThinking", ""),
        ("<|channel|>analysis<|message|>Thinking", ""),
    ],
)
def test_only_what_could_be_a_call_waits(text, held):
    assert held_after(text) == held_after(*text) == held


def test_prose_takes_the_short_path():
    recovery = Recovery(CONTEXT, lambda rule: True)
    assert [recovery.content(word) for word in ("Hello", ",", " a < b", "\n", "`x`")] == [None] * 5


def real_texts():
    yield from DOCS.glob("*.md")
    for package in "mitmproxy", "_pytest", "jinja2":
        root = Path(importlib.util.find_spec(package).origin).parent
        files = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".html", ".css"))
        yield from random.Random(package).sample(files, 25)
        yield from root.parent.glob(f"{package.lstrip('_')}-*.dist-info/METADATA")


def test_real_text_passes_unchanged():
    rng = random.Random(0)
    for path in real_texts():
        text = path.read_text(encoding="utf-8")
        result = play(pieces(text, rng, 32))
        assert (result.text, result.calls) == (text, []), path
        assert not result.refused or path.parent == DOCS, path


def damaged(rng):
    """Pieces of real markup, spliced at random."""
    calls = [("run", {"command": "a `b`\n", "timeout": 5}), ("get_time", {}), ("walk", {"x": [{"y": None}]})]
    noise = [
        "\n",
        " ",
        "word",
        "`",
        "```\n",
        "<think>",
        "</think>",
        "<|channel|>analysis<|message|>",
        "analysisX",
    ]
    parts = []
    for _ in range(rng.randint(1, 4)):
        text = rng.choice(list(FAMILIES.values()))(rng.sample(calls, rng.randint(1, 2)))
        start, end = sorted(rng.choices(range(len(text) + 1), k=2))
        parts.append(rng.choice([text, text[:end], text[start:], text[:start] + text[end:], rng.choice(noise)]))
    return "".join(parts)


@pytest.mark.parametrize("seed", range(4))
def test_damaged_markup_gives_one_result_however_it_is_split(seed):
    rng = random.Random(seed)
    for _ in range(150):
        reasoning = rng.choice(["", "", damaged(rng)])
        native = rng.choice([(), (), [("get_time", {})]])
        recover(damaged(rng), reasoning, native=native, whole=rng.random() < 0.9, second_pass=False)


@pytest.mark.parametrize("seed", range(2))
def test_a_second_pass_can_only_remove_damaged_markup_that_the_first_left_last(seed):
    """Where the first pass removed framing, what was inside it is read anew, and nothing is promised."""
    rng, changed = random.Random(seed), 0
    for _ in range(600):
        native = rng.choice([(), (), [("get_time", {})]])
        first = play([damaged(rng)], native=native)
        if "markup-framing" in first.edit_rules:
            continue
        second = play([first.text], native=native or first.calls)
        assert not second.calls and first.text.startswith(second.text)
        if second.text != first.text:
            changed += 1
            assert first.edit_rules and second.edit_rules <= {"markup-beside-native-call", "markup-framing"}
    assert changed < 10


def test_text_that_has_flowed_is_not_taken_for_a_failed_call():
    assert recover("So call:walk{x:1}<tool_call|>").failure is None
