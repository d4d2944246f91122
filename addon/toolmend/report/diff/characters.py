"""Finds the characters in which two texts differ, in linear time.

`difflib` is quadratic, and a value may be a megabyte. So both texts are walked together. At a difference,
the nearest place at which they agree again is sought: first close by, then at doubling distances.
"""

from dataclasses import dataclass

_NEAR = 120
_NEAR_ANCHOR = 5  # So many equal characters count as agreement.
_FAR_ANCHOR = 32
_MOST_DIFFERENCES = 200  # The rest is then one difference.


@dataclass(frozen=True)
class Stretch:
    before: str
    after: str

    @property
    def same(self) -> bool:
        return self.before == self.after


def compare(before: str, after: str) -> list[Stretch]:
    """Stretches that are the same and that differ, in turn. Their sides add up to the two texts."""
    shared_end = common_length(before[::-1], after[::-1])
    end = before[len(before) - shared_end :]
    before, after = before[: len(before) - shared_end], after[: len(after) - shared_end]
    stretches = []
    for _ in range(_MOST_DIFFERENCES):
        shared = common_length(before, after)
        stretches.append(Stretch(before[:shared], after[:shared]))
        before, after = before[shared:], after[shared:]
        if not (agreement := _near_agreement(before, after) or _far_agreement(before, after)):
            break
        old, new = agreement
        stretches.append(Stretch(before[:old], after[:new]))
        before, after = before[old:], after[new:]
    return [each for each in (*stretches, Stretch(before, after), Stretch(end, end)) if each.before or each.after]


def common_length(left: str, right: str) -> int:
    """The length of the common start. Slices are compared, since a loop per character is slow."""
    length, step, most = 0, 4096, min(len(left), len(right))
    while step:
        if length + step <= most and left[length : length + step] == right[length : length + step]:
            length += step
        else:
            step //= 2
    return length


def _near_agreement(before: str, after: str) -> tuple[int, int] | None:
    places = (
        (old, after.find(before[old : old + _NEAR_ANCHOR], 0, _NEAR))
        for old in range(min(_NEAR, len(before) - _NEAR_ANCHOR + 1))
    )
    return min((place for place in places if place[1] >= 0), key=sum, default=None)


def _far_agreement(before: str, after: str) -> tuple[int, int] | None:
    old = 0
    while old + _FAR_ANCHOR <= len(before):
        if (new := after.find(before[old : old + _FAR_ANCHOR])) >= 0:
            earlier = common_length(before[:old][::-1], after[:new][::-1])
            return old - earlier, new - earlier
        old = max(2 * old, _FAR_ANCHOR)
    return None
