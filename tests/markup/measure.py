"""Prints the costs quoted in docs/dialects.md. Run `PYTHONPATH=addon python -m tests.markup.measure`."""

import time

from tests.markup.families import FAMILIES, GRAMMARS
from tests.markup.replies import OFFER
from toolmend.markup import Recovery

CODE = 'def f(a, b):\n    if a < b and s != "x":\n        return {"k": [a, b]}  # it\'s <b>fine</b>\n'
PROSE = "The server missed the call, so the agent stopped and nothing was run.\n"
UNFINISHED = ["<", "<tool_cal", "<tool_call>", '<tool_call>{"a":"', "<function=run><parameter=command>"]


def repeated(unit, size):
    return unit * (size // len(unit))


def file_write(family, size):
    return FAMILIES[family]([("write_file", {"path": "a", "content": repeated(CODE, size)})])


def seconds(deltas, clock):
    """The total and the longest step. Timing each step slows the total, so `clock` may be None."""
    recovery, longest, start = Recovery(OFFER, lambda rule: True), 0, time.process_time()
    if clock:
        for delta in deltas:
            before = clock()
            recovery.content(delta)
            longest = max(longest, clock() - before)
    else:
        for delta in deltas:
            recovery.content(delta)
    before = time.process_time()
    recovery.finish(whole=True, native=())
    end = time.process_time()
    return end - start, max(longest, end - before)


def report(label, make, source, width=16):
    texts = make(source, 100_000), make(source, 1_000_000)
    small, large = ([text[start : start + width] for start in range(0, len(text), width)] for text in texts)
    short, long = (min(seconds(deltas, None)[0] for _ in range(3)) for deltas in (small, large))
    longest = seconds(large, time.thread_time)[1]
    print(f"| {label} | {long / short:.1f} | {long / len(large) * 1e6:.2f} µs | {longest * 1e3:.1f} ms |")


if __name__ == "__main__":
    report("prose, in 4-character deltas", repeated, PROSE, width=4)
    for rule, family in GRAMMARS.items():
        report(f"`{rule}`", file_write, family)
    for unit in UNFINISHED:
        report(f"only `{unit}`", repeated, unit)
