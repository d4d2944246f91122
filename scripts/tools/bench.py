"""Measures the addon beside bare streaming mitmproxy, interleaved, by the proxy's CPU time. Prints medians."""

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.tools import processes, workloads
from scripts.tools.workloads import KINDS, UNALIKE
from tests import rig
from tests.markup.families import GRAMMARS
from toolmend import Normalizer, jsontext
from toolmend.protocols import PROTOCOLS
from toolmend.report import text
from toolmend.report.record import examine
from toolmend.report.report import build
from toolmend.samples.sample import request_for
from toolmend.samples.upstream import Upstream

EVENTS = 2000
SIZES = (("100 KB", 10**5), ("1 MB", 10**6))


def paced(events, gap):
    for event in events:
        yield event
        if gap:
            time.sleep(gap)


def row(label, unit, values, digits=0):
    """Prints each proxy's figure, and its ratio to the first."""
    floor, *others = values.values()
    cells = [f"{name} {value:,.{digits}f}" for name, value in values.items()]
    print(
        f"  {label:<38} {unit:<9} {', '.join(cells):<50} {' '.join(f'x{value / floor:.2f}' for value in others)}",
        flush=True,
    )


def cpu_of(work):
    start = time.process_time()
    work()
    return time.process_time() - start


class Bench:
    def __init__(self, folder, options):
        self.folder, self.options, self.upstream = folder, options, Upstream(lambda request: [])

    @contextlib.contextmanager
    def proxies(self, program="mitmdump", *, gateway=False):
        with contextlib.ExitStack() as stack:
            starts = {
                name: processes.mitmproxy(self.folder, self.upstream.url, script, program)
                for name, script in (("floor", processes.FLOOR), ("toolmend", "addon"))
            }
            if gateway and self.options.litellm:
                starts["LiteLLM"] = processes.litellm(self.folder, self.upstream.url)
            yield {name: stack.enter_context(start) for name, start in starts.items()}

    def medians(self, proxies, measure, rounds=1):
        """One unmeasured round warms each proxy up."""
        samples = [
            {name: measure(proxy) for name, proxy in proxies.items()} for _ in range(1 + rounds * self.options.rounds)
        ]
        return {name: statistics.median(sample[name] for sample in samples[1:]) for name in proxies}

    def cost(self, proxy, protocol, events, gap=0, request=None):
        self.upstream.answer = lambda request: paced(events, gap)
        before = proxy.cpu()
        received = b"".join(proxy.ask(protocol, request or request_for(protocol)))
        assert received.startswith(b"HTTP/1.1 200") and b"upstream_error" not in received, received[-400:]
        time.sleep(0.01)  # What a proxy does after the last byte counts too.
        return proxy.cpu() - before

    def per_event(self, proxies, protocol, kind, gap):
        events = workloads.events(protocol, kind, EVENTS)
        pair = dict(itertools.islice(proxies.items(), 2))
        if gap:  # The machine's speed drifts within seconds, so the two get their streams at the same time.
            with ThreadPoolExecutor(2) as pool:
                rounds = range(1 + self.options.rounds)
                costs = [list(pool.map(lambda p: self.cost(p, protocol, events, gap), pair.values())) for _ in rounds]
            medians = dict(zip(pair, map(statistics.median, zip(*costs[1:], strict=True)), strict=True))
        else:
            medians = self.medians(pair, lambda proxy: self.cost(proxy, protocol, events), 6)
        if (protocol, kind) == ("chat", "text") and "LiteLLM" in proxies:
            medians |= self.medians({"LiteLLM": proxies["LiteLLM"]}, lambda p: self.cost(p, protocol, events, gap))
        label = f"{protocol}, {kind}, {'1 ms apart' if gap else 'burst'}"
        row(label, "µs/event", {name: cost / len(events) * 1e6 for name, cost in medians.items()})

    def live(self):
        with self.proxies(gateway=True) as proxies:
            for protocol, kind, gap in itertools.product(self.options.protocols, KINDS, (0.001, 0)):
                self.per_event(proxies, protocol, kind, gap)
            for gap in (0.001, 0):
                self.per_event(proxies, "chat", UNALIKE, gap)

    def mitmweb(self):
        with self.proxies("mitmweb") as proxies:
            for kind, gap in itertools.product(KINDS[::2], (0.001, 0)):
                self.per_event(proxies, "chat", kind, gap)

    def requests(self):
        with self.proxies(gateway=True) as everything:
            for protocol in self.options.protocols:
                proxies = everything if protocol == "chat" else dict(itertools.islice(everything.items(), 2))
                events = workloads.events(protocol, "text", 10)
                for label, request in (("small", request_for(protocol)), ("500 KB", workloads.large_request(protocol))):
                    body = json.dumps(request).encode()
                    medians = self.medians(
                        proxies, lambda p, e=events, b=body, n=protocol: self.cost(p, n, e, 0, b) * 1e3, 8
                    )
                    row(f"{protocol}, {label} request, 10 events", "CPU ms", medians, 1)
                row(
                    f"{protocol}, first token",
                    "ms",
                    self.medians(proxies, lambda p, n=protocol: self.first_token(p, n), 12),
                    2,
                )

    def first_token(self, proxy, protocol):
        events = workloads.events(protocol, "text", 2, 40)
        first = next(position for position, event in enumerate(events) if b"Text wrapping" in event) + 1
        self.upstream.answer = lambda request: paced([b"".join(events[:first]), b"".join(events[first:])], 0.02)
        start = time.perf_counter()
        arrivals = [
            time.perf_counter() for read in proxy.ask(protocol, request_for(protocol)) if b"Text wrapping" in read
        ]
        return (arrivals[0] - start) * 1e3

    def scale(self):
        with self.proxies() as proxies:
            for protocol, kind in itertools.product(self.options.protocols, KINDS[1:]):
                sizes = {label: workloads.events(protocol, kind, size // 16, 16) for label, size in SIZES}
                medians = self.medians(
                    sizes, lambda events, n=protocol: self.cost(proxies["toolmend"], n, events) * 1e3
                )
                row(f"{protocol}, {kind}", "CPU ms", medians)
                row(
                    "  longest stall of another stream",
                    "ms",
                    {name: self.stall(proxy, protocol, sizes["1 MB"]) for name, proxy in proxies.items()},
                )

    def stall(self, proxy, protocol, events):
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
            return max(later - earlier for earlier, later in itertools.pairwise(watched.result())) * 1e3

    def memory(self):
        events, peaks = workloads.events("chat", "text", 500), {}
        with self.proxies() as proxies, ThreadPoolExecutor(200) as pool:
            for name, proxy in proxies.items():
                gate = threading.Barrier(200, lambda n=name, p=proxy: (time.sleep(2), peaks.update({n: p.rss()})))
                self.upstream.answer = lambda request, g=gate: held_open(events, g)
                list(pool.map(lambda _, p=proxy: sum(map(len, p.ask("chat", request_for("chat")))), range(200)))
        row("200 streams, 500 events into each", "RSS MB", peaks)

    def library(self):
        for protocol, kind in itertools.product(self.options.protocols, (*KINDS, UNALIKE)):
            events = workloads.events(protocol, kind, 50_000)
            seconds = self.medians({"": events}, lambda events, n=protocol: cpu_of(lambda: normalize(n, events)))[""]
            print(f"  {f'{protocol}, {kind}':<38} {len(events) / seconds:>9,.0f} events/s")
        for grammar, family in GRAMMARS.items():
            sizes = {label: workloads.events("chat", KINDS[3], size // 16, 16, family) for label, size in SIZES}
            row(grammar, "CPU ms", self.medians(sizes, library_cost))
        for marker in ("<", "<tool_cal", "<tool_call>", "<function=bash><parameter=command>"):
            sizes = {label: workloads.events("chat", "text", size // 16, 16, source=marker) for label, size in SIZES}
            row(f"only {marker}", "CPU ms", self.medians(sizes, library_cost))

    def reports(self):
        request = Path(self.folder, "request.json")
        for protocol, kind, count in itertools.product(self.options.protocols, KINDS[::2], (10, 50_000)):
            capture, flows = Path(self.folder, "capture"), Path(self.folder, "saved.flows")
            capture.write_bytes(b"".join(workloads.events(protocol, kind, count)))
            request.write_bytes(jsontext.to_bytes(request_for(protocol)))
            self.upstream.answer = lambda _, c=capture: [c.read_bytes()]
            with rig.start(Path(self.folder), self.upstream) as proxy:
                proxy.post(protocol=protocol).read()
            record = examine(PROTOCOLS[protocol], capture.read_bytes(), request.read_bytes())
            replay = [rig.BIN / "mitmdump", "-nr", flows, "--set", f"confdir={self.folder}", "-s"]
            works = {
                "view": lambda r=record: text.render(build(r.from_state(r.to_state(), r.request_body, r.client, ""))),
                "check": lambda c=capture: run([rig.BIN / "toolmend", "check", c, "--request", request]),
                "-r": lambda words=replay: run([*words, "addon"]),
                "bare -r": lambda words=replay: run([*words, processes.FLOOR]),
            }
            seconds = ", ".join(f"{name} {value:.2f}" for name, value in self.medians(works, elapsed).items())
            print(f"  {f'{protocol}, {kind}, {count:,} events':<44} seconds: {seconds}", flush=True)


def held_open(events, gate):
    yield from paced(events[:-3], 0.02)
    gate.wait()
    yield from events[-3:]


def normalize(protocol, events):
    normalizer = Normalizer(request_for(protocol), protocol=protocol)
    for event in events:
        normalizer.feed(event)
    normalizer.close()
    assert normalizer.error is None


def library_cost(events):
    return cpu_of(lambda: normalize("chat", events)) * 1e3


def run(command):
    assert subprocess.run(command, cwd=rig.ROOT, stdout=subprocess.DEVNULL, check=False).returncode in (0, 1)


def elapsed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


SECTIONS = ("live", "mitmweb", "requests", "scale", "memory", "library", "reports")

if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, help="all by default, which takes about 15 minutes")
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--litellm", action="store_true", help="add LiteLLM's proxy, installed in .venv-litellm")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(scratch, options)
        for section in options.sections or SECTIONS:
            print(section, flush=True)
            getattr(bench, section)()
