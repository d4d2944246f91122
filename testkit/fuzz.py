"""Fuzzes the SSE reader, the argument scanner, markup recovery, the codecs and the capture reader.

Each input comes from its seed alone, so `scripts/fuzz TARGET --seed N --count 1` repeats a failure.
"""

import argparse
import contextlib
import copy
import itertools
import json
import logging
import random
import sys
import time
import traceback

from testkit import faults
from testkit.families import FAMILIES
from testkit.reading import normalize
from toolmend import jsontext
from toolmend.core.calls.arguments import ArgumentReader, ArgumentState
from toolmend.core.calls.prefix import ArgumentPrefix
from toolmend.protocols import PROTOCOLS
from toolmend.report.capture import decode, read_captures
from toolmend.report.examine import examine
from toolmend.report.formats import FORMATS
from toolmend.report.record import FormatError
from toolmend.report.report import build
from toolmend.samples.events import Part, reply
from toolmend.samples.examples import EXAMPLES
from toolmend.samples.sample import SCHEMAS, request_for, to_stream
from toolmend.schema import Schema
from toolmend.wire import sse

SPLINTERS = [
    *"\n\r\"'\\{}[],:<>|` \0\ufeff",
    "\n\n",
    "data: ",
    "event: ",
    "[DONE]",
    "null",
    "\\u",
    "</",
    "HTTP/1.1 500",
]
ODD_VALUES = [None, "", "x", 0, -1, 7, 1.5, True, [], {}, [None], [{}], {"a": 1}, ["x"], "\ud83c", 10**30]


def mangle(rng, text):
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randint(0, len(text)), rng.randint(0, len(text))
        middle = rng.choice([rng.choice(SPLINTERS), text[other : other + rng.randint(1, 60)], ""])
        text = text[:at] + middle + text[at + rng.choice([0, 0, 1, 5, 40]) :]
    return text


def some_cuts(rng, data):
    return rng.sample(range(len(data) + 1), min(len(data), 30))


def mangled_stream(rng):
    protocol = rng.choice(list(PROTOCOLS))
    body = mangle(rng, faults.spoilt(rng.random(), protocol)[1].decode("latin-1"))
    return protocol, body.encode("latin-1", "replace")


def survives(rng, protocol, body, request=None):
    """No bug shows, the split does not matter, and the report can be made."""
    request = request or request_for(protocol) | {"stream": rng.random() < 0.8}
    run = normalize(body, protocol, request)
    assert "proxy-error" not in run.rules
    assert normalize(body, protocol, request, some_cuts(rng, body)).out == run.out
    report = build(examine(PROTOCOLS[protocol], body, jsontext.to_bytes(request)))
    for render in rng.sample(list(FORMATS.values()), 1):
        render([report]).encode()
    return report


def fuzz_sse(rng):
    protocol, body = mangled_stream(rng)
    assert b"".join(frame.raw for frame in PROTOCOLS[protocol].framing.split(body)) == body
    survives(rng, protocol, body)


def fuzz_arguments(rng):
    value = {"path": faults.words(rng, 4), "content": faults.words(rng, 30), "mode": rng.choice([1, "2", [{"a": "}"}]])}
    fragments = faults.pieces(rng, mangle(rng, "".join(rng.choice(faults.SPELLINGS)(rng, value))) + "  ")
    schema, progress, read, sent = Schema.of(SCHEMAS["write_file"]), ArgumentPrefix(), [], ""
    for fragment in fragments:
        read.append(progress.feed(fragment))
        if progress.is_safe(schema):
            sent = "".join(read)
            assert not jsontext.starts_with_value(sent)
    reading = ArgumentReader(schema, lambda rule: True, certain=True).read(read)
    assert reading.state is not ArgumentState.WHOLE or all(isinstance(json.loads(text), dict) for text in reading.texts)
    if jsontext.object_in("".join(fragments)) is not None:
        assert read == fragments and reading.texts[0].startswith(sent)


def fuzz_markup(rng):
    calls = [("write_file", {"path": "a", "content": faults.words(rng, 8)})]
    text = mangle(rng, "".join(rng.choice(list(FAMILIES.values()))(calls) for _ in range(rng.randint(1, 2)))) + "  "
    protocol, reasoning = rng.choice(list(PROTOCOLS)), rng.random() < 0.2
    whole, split = (
        normalize(reply(protocol, [Part(each, is_reasoning=reasoning)]), protocol)
        for each in ([text], faults.pieces(rng, text))
    )
    assert "proxy-error" not in whole.rules | split.rules
    assert (whole.result.text, whole.result.runnable) == (split.result.text, split.result.runnable)


def containers_in(value):
    if isinstance(value, dict | list) and value:
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers_in(child)


def fuzz_events(rng):
    """Well-formed JSON with values of the wrong type, and events lost, repeated or out of order."""
    sample = rng.choice(list(EXAMPLES.values()))
    protocol, request = sample.protocol, copy.deepcopy(sample.request)
    events = copy.deepcopy(sample.events)
    if rng.random() < 0.6:
        protocol = rng.choice(list(PROTOCOLS))
        events, request = faults.Plan.random(rng).events(rng, protocol), request_for(protocol, copy.deepcopy(SCHEMAS))
    if rng.random() < 0.2:
        events = [PROTOCOLS[protocol].assemble(event for event in events if isinstance(event, dict))]
    for _ in range(rng.randint(1, 4)):
        holder = rng.choice(list(containers_in([events, events, request] if events else [request]))[1:])
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if rng.random() < 0.3:
            del holder[key]
        elif isinstance(holder, list) and rng.random() < 0.7:
            holder.insert(rng.randint(0, len(holder)), copy.deepcopy(holder[key]))
        else:
            holder[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    whole = len(events) == 1 and isinstance(events[0], dict)
    streamable = (
        event if isinstance(event, dict | bytes) else sse.encode(jsontext.to_bytes(event)) for event in events
    )
    survives(rng, protocol, jsontext.to_bytes(events[0]) if whole else to_stream(streamable), request or None)


def fuzz_capture(rng):
    text = mangled_stream(rng)[1].decode("latin-1")
    prefix = rng.choice(["", "", "  ", "12:00 INFO ", "chunk=b'"])
    data = mangle(rng, "".join(prefix + line for line in text.splitlines(True))).encode("latin-1", "replace")
    with contextlib.suppress(FormatError):
        capture = read_captures(decode(data))[0]
        report = build(examine(capture.protocol, capture.body, b"", capture.status))
        assert "proxy-error" not in [str(count.rule) for count in report.rules]


TARGETS = {name.removeprefix("fuzz_"): target for name, target in dict(globals()).items() if name.startswith("fuzz_")}


def main():
    parser = argparse.ArgumentParser("scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", choices=TARGETS, help="all by default")
    parser.add_argument("--seconds", type=float, default=30, help="for each target")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--count", type=int)
    options, failures = parser.parse_args(), 0
    logging.disable(logging.NOTSET if options.count == 1 else logging.ERROR)
    for name in options.targets or TARGETS:
        deadline, seen, tried = time.monotonic() + options.seconds, set(), 0
        for seed in itertools.islice(itertools.count(options.seed), options.count):
            if time.monotonic() > deadline:
                break
            tried += 1
            try:
                TARGETS[name](random.Random(seed))
            except Exception as error:
                failures += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                if (place.filename, place.lineno) not in seen:
                    seen.add((place.filename, place.lineno))
                    print(f"{name}, seed {seed}: {error!r} in {place.name}: {place.line}")
        print(f"{name}: {tried:,} inputs", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
