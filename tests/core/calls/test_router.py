"""Which call a fragment belongs to, where its index, id and name disagree."""

import pytest

from testkit.reading import normalize
from toolmend.samples.events import calls, chunk, fragment, header
from toolmend.samples.sample import DONE

LS, PWD = ("bash", {"command": "ls"}), ("bash", {"command": "pwd"})
OPENING, WHOLE = '{"command":', '{"command":"ls"}'
CASES = {
    "a known id under a new index": ([header(OPENING), fragment('"ls"}', index=5, id="call_1")], [LS]),
    "an empty entry under a new index": ([header(WHOLE), fragment("", index=5)], [LS]),
    "a new id on each entry, some of them empty": (
        [header(OPENING), header('"l', id="b"), header("", id="c"), header('s"}', id="d")],
        [LS],
    ),
    "a new id before any arguments": ([header(""), header(WHOLE, id="b")], [LS]),
    "the same name twice, with no ids": ([header(WHOLE, id=None), header('{"command":"pwd"}', id=None)], [LS, PWD]),
    "a whole copy after the pieces, with no ids": (
        [header(text, id=None) for text in (OPENING, '"ls"}', WHOLE)],
        [LS],
    ),
    "the same whole call twice, with no ids": ([header(WHOLE, id=None), header(WHOLE, id=None)], [LS, LS]),
    "an echo of the header under a new index": ([header(WHOLE), header("", index=1)], [LS]),
    "an index that is a string": ([header(OPENING, index="0"), fragment('"ls"}', index="0")], [LS]),
}


@pytest.mark.parametrize("case", CASES)
def test_each_fragment_reaches_its_call(case):
    entries, runnable = CASES[case]
    events = [chunk({"role": "assistant"}), *map(calls, entries), chunk(finish="tool_calls"), DONE]
    result = normalize(events).result
    assert result.runnable == runnable and len(result.calls) == len(runnable)


def test_a_fragment_that_could_belong_to_two_calls_releases_neither():
    entries = [header(OPENING), header(OPENING, index=1, id="b"), fragment('"ls"}', index=5)]
    result = normalize([chunk({"role": "assistant"}), *map(calls, entries), chunk(finish="tool_calls"), DONE]).result
    assert result.error and not result.calls
