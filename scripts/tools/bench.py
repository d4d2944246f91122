"""Measures the addon beside bare streaming mitmproxy, interleaved, by the proxy's CPU time. Prints medians."""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from scripts.tools import processes, workloads
from scripts.tools.measuring import Track, paced, report
from scripts.tools.workloads import KINDS, OTHER_TEXTS
from testkit import rig
from testkit.families import GRAMMARS
from toolmend import Normalizer, jsontext
from toolmend.protocols import PROTOCOLS
from toolmend.report import text
from toolmend.report.examine import examine
from toolmend.report.report import build
from toolmend.samples.sample import request_for

EVENTS = 2000
SIZES = (("100 KB", 10**5), ("1 MB", 10**6))


class Bench:
    """Each public method is a section."""

    def __init__(self, folder, options):
        self.folder, self.protocols, self.litellm = folder, options.protocols, options.litellm
        self.track = Track(folder, options.rounds)
        self.upstream = self.track.upstream

    def live(self):
        with self.track.proxies(twin=processes.FLOOR) as proxies:  # How much of a ratio is noise.
            self._per_event(proxies, "chat", "text")
        with self.track.proxies() as proxies:
            for protocol, kind in itertools.product(self.protocols, (*KINDS, *OTHER_TEXTS)):
                self._per_event(proxies, protocol, kind)
        if self.litellm:
            with self.track.proxies(litellm=True) as proxies:
                self._per_event({name: proxies[name] for name in ("toolmend", "LiteLLM")}, "chat", "text")

    def mitmweb(self):
        with self.track.proxies("mitmweb") as proxies:
            for kind in KINDS[::2]:
                self._per_event(proxies, "chat", kind)

    def _per_event(self, proxies, protocol, kind):
        events = workloads.events(protocol, kind, EVENTS)
        scale = 1e6 / len(events)
        report(f"{protocol}, {kind}, 1 ms apart", "µs/event", self.track.in_step(proxies, protocol, events), scale)
        bursts = self.track.in_turn(proxies, lambda proxy: self.track.burst(proxy, protocol, events), 6)
        report(f"{protocol}, {kind}, burst", "µs/event", bursts, scale)

    def requests(self):
        with self.track.proxies() as proxies:
            for protocol in self.protocols:
                self._per_request(proxies, protocol)
        with self.track.proxies(parsing=processes.PARSING_FLOOR) as proxies:
            self._per_request(proxies, "chat")
        if self.litellm:
            with self.track.proxies(litellm=True) as proxies:
                self._per_request({name: proxies[name] for name in ("toolmend", "LiteLLM")}, "chat")

    def _per_request(self, proxies, protocol):
        small, large = request_for(protocol), workloads.large_request(protocol)
        for label, request, kind in (("small", small, "text"), ("500 KB", large, "text"), ("500 KB", large, KINDS[1])):
            events, body = workloads.events(protocol, kind, 10), json.dumps(request).encode()
            measure = partial(self.track.burst, protocol=protocol, events=events, request=body)
            report(f"{protocol}, {label} request, {kind}", "CPU ms", self.track.in_turn(proxies, measure, 60), 1e3, 1)
        waits = self.track.in_turn(proxies, partial(self._first_token, protocol=protocol), 12)
        report(f"{protocol}, first token", "ms", waits, 1e3, 2)

    def _first_token(self, proxy, protocol):
        events = workloads.events(protocol, "text", 2, 40)
        first = next(position for position, event in enumerate(events) if b"Text wrapping" in event) + 1
        self.upstream.answer = lambda request: paced([b"".join(events[:first]), b"".join(events[first:])], 0.02)
        start = time.perf_counter()
        arrivals = [
            time.perf_counter() for read in proxy.ask(protocol, request_for(protocol)) if b"Text wrapping" in read
        ]
        return arrivals[0] - start

    def scale(self):
        with self.track.proxies() as proxies:
            for protocol, kind in itertools.product(self.protocols, KINDS[1:]):
                sizes = {label: workloads.events(protocol, kind, size // 16, 16) for label, size in SIZES}
                costs = self.track.in_turn(sizes, partial(self.track.burst, proxies["toolmend"], protocol))
                report(f"{protocol}, {kind}", "CPU ms", costs, 1e3)
                stalls = self.track.in_turn(
                    {"toolmend": proxies["toolmend"]}, partial(self._stall, protocol=protocol, events=sizes["1 MB"])
                )
                report("  longest stall of another stream", "ms", stalls, 1e3)

    def _stall(self, proxy, protocol, events):
        """The longest silence in a stream of text while a 1 MB call passes, 16 events a millisecond."""
        batches = [b"".join(events[at : at + 16]) for at in range(0, len(events), 16)]
        over, (opening, tick, *_) = threading.Event(), workloads.events("chat", "text", 2)
        ticks = itertools.chain(
            [opening], itertools.takewhile(lambda _: not over.is_set(), itertools.repeat(tick, 100_000))
        )
        self.upstream.answer = lambda request: (
            paced(ticks, 0.005) if request["model"] == "ticks" else paced(batches, 0.001)
        )
        with ThreadPoolExecutor(1) as pool:
            watched = pool.submit(
                lambda: [time.perf_counter() for _ in proxy.ask("chat", request_for("chat") | {"model": "ticks"})]
            )
            for _ in proxy.ask(protocol, request_for(protocol)):
                pass
            time.sleep(0.1)
            over.set()
            return max(later - earlier for earlier, later in itertools.pairwise(watched.result()))

    def memory(self):
        events, peaks = workloads.events("chat", "text", 500), {}
        with self.track.proxies() as proxies, ThreadPoolExecutor(200) as pool:
            for name, proxy in proxies.items():
                gate = threading.Barrier(200, lambda n=name, p=proxy: (time.sleep(2), peaks.update({n: p.rss()})))
                self.upstream.answer = lambda request, g=gate: held_open(events, g)
                list(pool.map(lambda _, p=proxy: sum(map(len, p.ask("chat", request_for("chat")))), range(200)))
        report("200 streams, 500 events into each", "RSS MB", [peaks])

    def library(self):
        for protocol, kind in itertools.product(self.protocols, (*KINDS, *OTHER_TEXTS)):
            events = workloads.events(protocol, kind, 50_000)
            costs = self.track.in_turn({"": events}, partial(library_cost, protocol=protocol))
            report(f"{protocol}, {kind}", "events/s", [{"": len(events) / cost[""]} for cost in costs])
        for grammar, family in GRAMMARS.items():
            sizes = {label: workloads.events("chat", KINDS[3], size // 16, 16, family) for label, size in SIZES}
            report(grammar, "CPU ms", self.track.in_turn(sizes, library_cost), 1e3)
        for marker in ("<", "<tool_cal", "<tool_call>", "<function=bash><parameter=command>"):
            sizes = {label: workloads.events("chat", "text", size // 16, 16, source=marker) for label, size in SIZES}
            report(f"only {marker}", "CPU ms", self.track.in_turn(sizes, library_cost), 1e3)

    def reports(self):
        request = Path(self.folder, "request.json")
        for protocol, kind, count in itertools.product(self.protocols, KINDS[::2], (10, 50_000)):
            capture, flows = Path(self.folder, "capture"), Path(self.folder, "saved.flows")
            capture.write_bytes(b"".join(workloads.events(protocol, kind, count)))
            request.write_bytes(jsontext.to_bytes(request_for(protocol)))
            self.upstream.answer = lambda _, c=capture: [c.read_bytes()]
            with rig.start(Path(self.folder), self.upstream) as proxy:
                proxy.post(protocol=protocol).read()
            record = examine(PROTOCOLS[protocol], capture.read_bytes(), request.read_bytes())
            replay = [rig.BIN / "mitmdump", "-nr", flows, "--set", f"confdir={self.folder}", "-s"]
            works = {
                "view": lambda r=record: text.render(build(replace(r))),
                "check": lambda c=capture: run([rig.BIN / "toolmend", "check", c, "--request", request]),
                "-r": lambda words=replay: run([*words, "addon"]),
                "bare -r": lambda words=replay: run([*words, processes.FLOOR]),
            }
            rounds = self.track.in_turn(works, elapsed)
            seconds = ", ".join(f"{name} {statistics.median(each[name] for each in rounds):.2f}" for name in works)
            print(f"  {f'{protocol}, {kind}, {count:,} events':<44} seconds: {seconds}", flush=True)


def held_open(events, gate):
    yield from paced(events[:-3], 0.02)
    gate.wait()
    yield from events[-3:]


def library_cost(events, protocol="chat"):
    start = time.process_time()
    normalizer = Normalizer(request_for(protocol), protocol=protocol)
    for event in events:
        normalizer.feed(event)
    normalizer.close()
    assert normalizer.error is None
    return time.process_time() - start


def run(command):
    assert subprocess.run(command, cwd=rig.ROOT, stdout=subprocess.DEVNULL, check=False).returncode in (0, 1)


def elapsed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


SECTIONS = ("live", "mitmweb", "requests", "scale", "memory", "library", "reports")

if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, help="all by default, which takes about 25 minutes")
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--litellm", action="store_true", help="add LiteLLM's proxy, installed in .venv-litellm")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(scratch, options)
        for section in options.sections or SECTIONS:
            print(section, flush=True)
            getattr(bench, section)()
