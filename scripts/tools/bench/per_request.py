"""The cost of a request with a short reply, and the waits that toolmend adds to it."""

import itertools
import json
import time
from functools import partial

from scripts.tools import processes
from scripts.tools.bench import workloads
from scripts.tools.bench.measuring import paced, report
from scripts.tools.bench.workloads import CLEAN_CALL, TEXT
from toolmend.samples.events import reply
from toolmend.samples.sample import request_for, to_stream

FIRST_WORDS = b"Text wrapping"
REFUSED_FIELD = "prompt_cache_key"


def requests(track):
    with track.proxies() as proxies:
        for protocol in track.protocols:
            compare(track, proxies, protocol)
    with track.proxies(parsing=processes.PARSING_FLOOR) as proxies:
        compare(track, proxies, "chat")
    if track.has_litellm:
        with track.beside_litellm() as proxies:
            compare(track, proxies, "chat")


def tries(track):
    for protocol in track.protocols:
        with track.proxies() as proxies:
            bodies = {"small": request_for(protocol), "500 KB": workloads.large_request(protocol)}
            waits = track.in_turn(bodies, partial(wait_for_second_try, track, proxies["toolmend"], protocol), 4)
            report(f"{protocol}, before a second try", "ms", waits, 1e3, 1)
            request = bodies["500 KB"] | {REFUSED_FIELD: "a"}
            teach_fix(track, proxies["toolmend"], protocol, request)
            compare_cpu(track, proxies, protocol, "500 KB request, known fix", request, TEXT)


def compare(track, proxies, protocol):
    large = workloads.large_request(protocol)
    compare_cpu(track, proxies, protocol, "small request, text", request_for(protocol), TEXT)
    compare_cpu(track, proxies, protocol, "500 KB request, text", large, TEXT)
    compare_cpu(track, proxies, protocol, "500 KB request, a call", large, CLEAN_CALL)
    waits = track.in_turn(proxies, partial(wait_for_first_token, track, protocol), 12)
    report(f"{protocol}, first token", "ms", waits, 1e3, 2)


def compare_cpu(track, proxies, protocol, label, request, kind):
    events, body = workloads.events(protocol, kind, 10), json.dumps(request).encode()
    measure = partial(track.burst, protocol=protocol, events=events, request=body)
    report(f"{protocol}, {label}", "CPU ms", track.in_turn(proxies, measure, 30), 1e3, 1)


def wait_for_first_token(track, protocol, proxy):
    events = workloads.events(protocol, TEXT, 2, 40)
    first = next(position for position, event in enumerate(events) if FIRST_WORDS in event) + 1
    track.upstream.reply_to = lambda request: paced([b"".join(events[:first]), b"".join(events[first:])], 0.02)
    start = time.perf_counter()
    arrivals = [time.perf_counter() for read in proxy.ask(protocol, request_for(protocol)) if FIRST_WORDS in read]
    return arrivals[0] - start


def wait_for_second_try(track, proxy, protocol, request):
    """From the upstream's start of an empty reply to its having read and parsed the next request."""
    replies = itertools.cycle([[to_stream(reply(protocol, []))], workloads.events(protocol, CLEAN_CALL, 10)])
    times = []

    def reply_to(request):
        times.append(time.perf_counter())
        return next(replies)

    track.upstream.reply_to = reply_to
    proxy.cpu_for(protocol, request | {"seed": time.monotonic_ns()})
    first, second = times
    return second - first


def teach_fix(track, proxy, protocol, request):
    events, refusal = workloads.events(protocol, TEXT, 10), f"Unrecognized request argument supplied: {REFUSED_FIELD}"
    track.upstream.reply_to = lambda request: refusal if REFUSED_FIELD in request else events
    proxy.cpu_for(protocol, request)
