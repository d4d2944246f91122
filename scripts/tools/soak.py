"""Sends many clean, faulty, failed and aborted replies through one mitmdump at once, and checks every result."""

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
from testkit import faults, rig, turns
from testkit.reading import read
from toolmend.samples.sample import PATHS, request_for, to_stream

WHOLE = ("clean", "faulty", "faulty", "fails once")  # The client gets all that was meant.
STOPPED = ("cut", "upstream resets", "client leaves")
KINDS = (*WHOLE, *STOPPED, "fails twice")
VARIETY = 3000  # Far more than run at once, so a reply that reached the wrong stream would show.

tries = Counter()  # By the number of the flow.


@functools.cache
def scenario(seed):
    """The protocol, the kind, what is meant, and the upstream's reply to the first and to the second try."""
    rng = random.Random(seed)
    protocol, kind = rng.choice(turns.SSE_PROTOCOLS), rng.choice(KINDS)
    plan, body = faults.spoilt(seed, protocol)
    if kind not in ("faulty", "fails once"):
        body = to_stream(plan.events(rng, protocol))
    if kind in STOPPED:
        body = body[: rng.randrange(1, len(body) * 6 // 10 if protocol == "responses" else len(body) - 420)]
    reply = turns.Reply(body, breaks=kind in STOPPED[1:])
    failure = rng.choice([*turns.FAILURES.values(), *turns.FAILURES_WITH_NO_TEXT.values()])(protocol)
    replies = {"fails once": (failure, reply), "fails twice": (failure, failure)}.get(kind, (reply, reply))
    return protocol, kind, plan, replies


def answer(wire):
    number = wire.received.json["seed"]
    _, kind, _, replies = scenario(number % VARIETY)
    reply = replies[tries[number]]
    tries[number] += 1
    wire.server.received.clear()
    wire.start(status=reply.status)
    for at in range(0, len(reply.body), 1500):
        wire.chunks(reply.body[at : at + 1500])
        time.sleep(0.005)
    if kind == "client leaves":
        wire.rfile.read()
    if reply.breaks:
        wire.hang_up(reset=kind in STOPPED)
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
    protocol, kind, plan, replies = scenario(number % VARIETY)
    try:
        received, ended = fetch(port, protocol, kind, number)
        result = read(protocol, received)
    except TimeoutError:
        return "FAILED: hung"
    except (AssertionError, ValueError, LookupError):
        return "FAILED: invalid"
    if kind in WHOLE:
        right = ended and (result.text, result.runnable) == (plan.text, plan.calls)
        right &= tries[number] == 1 + (kind == "fails once") and (kind != "clean" or received == replies[0].body)
    elif kind in STOPPED:
        was_live = any(f'"name":"{name}"'.encode() in received for name, _ in plan.calls)
        ends_cleanly = kind == "cut" and not was_live  # After a live call, toolmend breaks the connection.
        right = ended == ends_cleanly and not result.runnable and plan.text.startswith(result.text)
    else:
        right = tries[number] == 2 and not result.calls
    right &= turns.NEVER_RUN.encode() not in received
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
