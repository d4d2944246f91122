import random

import pytest

from toolmend.report.diff.characters import compare

LONG = "".join(f"line {number}\n" for number in range(20_000))


def differences(before, after):
    return [(each.before, each.after) for each in compare(before, after) if not each.same]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("same", "same", []),
        ("", "new", [("", "new")]),
        ("rm -r out/tmp", "rm -r out", [("/tmp", "")]),
        (f"a{LONG}b{LONG}c", f"A{LONG}B{LONG}C", [("a", "A"), ("b", "B"), ("c", "C")]),
        (f"a{'#' * 5000}{LONG}c", f"a{LONG}C", [("#" * 5000, ""), ("c", "C")]),
    ],
    ids=range(5),
)
def test_only_what_differs_is_marked(before, after, expected):
    assert differences(before, after) == expected


def test_the_stretches_add_up_to_both_texts():
    rng = random.Random(0)
    for _ in range(300):
        before = "".join(rng.choices(["ab", "c", "\n", "a longer word "], k=rng.choice([0, 5, 2000])))
        after = "".join(char if rng.random() < 0.97 else "x" * rng.choice([0, 1, 200]) for char in before)
        stretches = compare(before, after)
        assert ("".join(each.before for each in stretches), "".join(each.after for each in stretches)) == (
            before,
            after,
        )
