from dataclasses import astuple

from toolmend.report.diff.fields import compare


def changes(before, after):
    return [astuple(change) for change in compare(before, after)]


def test_keys_that_only_moved_are_no_change_but_a_type_is():
    assert changes({"a": 1, "b": {"c": 1}}, {"b": {"c": True}, "a": 1}) == [("b.c", "1", "true")]


def test_an_item_that_is_removed_or_added_does_not_shift_the_rest():
    turns = [{"role": "user", "content": str(number)} for number in range(300)]
    assert changes({"messages": turns}, {"messages": turns[:2] + turns[3:]}) == [
        ("messages[2]", '{"role":"user","content":"2"}', None)
    ]
    assert changes(turns, [turns[0], "new", *turns[1:]]) == [("[1]", None, '"new"')]
