"""What large calls, open pages and many streams cost the proxy, and the streams beside them."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from scripts.tools.bench import workloads
from scripts.tools.bench.measuring import paced, report
from scripts.tools.bench.workloads import CLEAN_CALL, LEAKED_CALL, REPAIRED_CALL, TEXT
from toolmend.samples.sample import request_for

STREAMS = 200


def scale(track):
    with track.proxies() as proxies:
        proxy = proxies["toolmend"]
        for protocol, kind in itertools.product(track.protocols, (CLEAN_CALL, REPAIRED_CALL, LEAKED_CALL)):
            sizes = workloads.in_two_sizes(protocol, kind)
            report(f"{protocol}, {kind}", "CPU ms", track.in_turn(sizes, partial(track.burst, proxy, protocol)), 1e3)
            stall = partial(longest_stall, track, sizes["1 MB"], partial(pass_call, proxy, protocol))
            report("  longest stall of another stream", "ms", track.in_turn({"toolmend": proxy}, stall), 1e3)


def pages(track):
    """A 1 MB call has passed through mitmweb. Its view, its page, its export and the overview are then fetched."""
    events = workloads.in_two_sizes("chat", REPAIRED_CALL)["1 MB"]

    def stall(proxy):
        track.burst(proxy, "chat", events)
        flow = proxy.page("/flows").json()[-1]["id"]
        paths = (f"/flows/{flow}/response/content/auto.json", f"/toolmend/{flow}", f"/toolmend/{flow}.md", "/toolmend")
        return longest_stall(track, [], lambda: list(map(proxy.page, paths)), proxy)

    with track.proxies("mitmweb") as proxies:
        report("longest stall of another stream", "ms", track.in_turn({"toolmend": proxies["toolmend"]}, stall), 1e3)


def memory(track):
    events, peaks = workloads.events("chat", TEXT, 500), {}
    with track.proxies() as proxies, ThreadPoolExecutor(STREAMS) as pool:
        for name, proxy in proxies.items():
            gate = threading.Barrier(STREAMS, lambda n=name, p=proxy: (time.sleep(2), peaks.update({n: p.rss()})))
            track.upstream.reply_to = lambda request, g=gate: held_open(events, g)
            list(pool.map(lambda _, p=proxy: pass_call(p, "chat"), range(STREAMS)))
    report(f"{STREAMS} streams, 500 events into each", "RSS MB", [peaks])


def pass_call(proxy, protocol):
    for _ in proxy.ask(protocol, request_for(protocol)):
        pass


def longest_stall(track, events, work, proxy):
    """The longest silence in a stream of text during `work`, whose request gets `events`, 16 a millisecond."""
    batches = [b"".join(events[at : at + 16]) for at in range(0, len(events), 16)]
    over, (opening, tick, *_) = threading.Event(), workloads.events("chat", TEXT, 2)
    ticks = itertools.chain([opening], itertools.takewhile(lambda _: not over.is_set(), itertools.repeat(tick)))
    track.upstream.reply_to = lambda request: (
        paced(ticks, 0.005) if request["model"] == "ticks" else paced(batches, 0.001)
    )
    with ThreadPoolExecutor(1) as pool:
        watched = pool.submit(
            lambda: [time.perf_counter() for _ in proxy.ask("chat", request_for("chat") | {"model": "ticks"})]
        )
        try:
            time.sleep(0.1)
            work()
            time.sleep(0.1)
        finally:
            over.set()
        return max(later - earlier for earlier, later in itertools.pairwise(watched.result()))


def held_open(events, gate):
    yield from paced(events[:-3], 0.02)
    gate.wait()
    yield from events[-3:]
