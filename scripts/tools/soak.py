"""Sends many clean, faulty and aborted replies through one mitmdump at once, and checks every result."""

import argparse
import functools
import http.client
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from scripts.tools import processes
from testkit import faults, rig
from testkit.reading import read
from toolmend.protocols import PROTOCOLS
from toolmend.samples.sample import PATHS, request_for, to_stream

KINDS = ("clean", "faulty", "faulty", "cut", "upstream resets", "client leaves")
VARIETY = 3000  # Far more than run at once, so a reply that reached the wrong stream would show.


@functools.cache
def scenario(seed):
    rng = random.Random(seed)
    protocol, kind = rng.choice(list(PROTOCOLS)), rng.choice(KINDS)
    plan, body = faults.spoilt(seed, protocol)
    if kind != "faulty":
        body = to_stream(plan.events(rng, protocol))
    if kind in KINDS[3:]:
        body = body[: rng.randrange(1, len(body) * 6 // 10 if protocol == "responses" else len(body) - 420)]
    return protocol, kind, plan, body


def answer(wire):
    _, kind, _, body = scenario(wire.received.json["seed"] % VARIETY)
    wire.server.received.clear()
    wire.start()
    for at in range(0, len(body), 1500):
        wire.chunks(body[at : at + 1500])
        time.sleep(0.005)
    if kind == "client leaves":
        wire.rfile.read()
    if kind in KINDS[4:]:
        wire.hang_up(reset=True)
    else:
        wire.chunks(b"")


def fetch(port, protocol, kind, number):
    """The body, and whether it ended cleanly."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        request = json.dumps(request_for(protocol) | {"seed": number})
        connection.request("POST", PATHS[protocol], request, {"Authorization": f"Bearer key-{number:020}"})
        response = connection.getresponse()
        return (b"", False) if kind == "client leaves" or response.status != 200 else (response.read(), True)
    except (http.client.IncompleteRead, ConnectionError) as error:
        return getattr(error, "partial", b""), False
    finally:
        connection.close()


def outcome(port, deadline, number):
    if time.monotonic() > deadline:
        return "FAILED: out of time"
    protocol, kind, plan, body = scenario(number % VARIETY)
    try:
        received, ended = fetch(port, protocol, kind, number)
        result = read(protocol, received)
    except TimeoutError:
        return "FAILED: hung"
    except (AssertionError, ValueError, LookupError):
        return "FAILED: invalid"
    if kind in KINDS[:3]:
        right = (
            ended
            and (result.text, result.runnable) == (plan.text, plan.calls)
            and (kind != "clean" or received == body)
        )
    else:
        right = ended == (kind == "cut") and not result.runnable and plan.text.startswith(result.text)
    return kind if right else f"FAILED: wrong ({kind})"


def main():
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("--flows", type=int, default=20_000)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=900, help="after which it stops, and fails")
    options, counts, memory, start = parser.parse_args(), Counter(), [], time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        rig.Server() as upstream,
        processes.mitmproxy(folder, upstream.url) as proxy,
    ):
        upstream.script = answer
        with ThreadPoolExecutor(options.streams) as pool:
            results = pool.map(functools.partial(outcome, proxy.port, start + options.seconds), range(options.flows))
            for number, result in enumerate(results, 1):
                counts[result] += 1
                if number % max(1, options.flows // 100) == 0:
                    memory.append(proxy.rss())
    fifths = [statistics.median(memory[len(memory) * n // 5 : len(memory) * (n + 1) // 5]) for n in range(5)]
    print(f"{options.flows:,} flows, {options.streams} at once, in {time.monotonic() - start:.0f} s: {dict(counts)}")
    print(f"mitmdump's median RSS in each fifth of the run: {', '.join(f'{size:.0f}' for size in fifths)} MB")
    return any(result.startswith("FAILED") for result in counts) or fifths[-1] > 1.1 * fifths[1]


if __name__ == "__main__":
    sys.exit(main())
