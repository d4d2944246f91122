"""How the benchmark compares two proxies on a machine whose speed drifts from second to second."""

import contextlib
import itertools
import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.tools import processes
from testkit import rig
from toolmend.samples.sample import PATHS, request_for

GAP = 0.001
_replies = itertools.count(1000)


def paced(events, gap, start=None):
    start = start or time.monotonic()
    for number, event in enumerate(events):
        time.sleep(max(0, start + number * gap - time.monotonic()))
        yield event


def with_new_ids(events):
    """Real replies differ in their ids, so nothing that was compiled for one serves the next."""
    new = b"%d" % next(_replies)
    return [event.replace(b"chatcmpl-demo", b"chatcmpl-" + new).replace(b"item_1", b"item_" + new) for event in events]


def pin(pid, core):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def report(label, unit, rounds, scale=1, digits=0):
    """Prints each contender's median, and the median and quartiles of its ratio to the first in the same round."""
    first, *others = rounds[0]
    cells = (f"{name} {statistics.median(each[name] for each in rounds) * scale:,.{digits}f}" for name in rounds[0])
    ratios = (statistics.quantiles(each[name] / each[first] for each in rounds * 2) for name in others)
    spreads = (f"x{middle:.2f} ({low:.2f} to {high:.2f})" for low, middle, high in ratios)
    print(f"  {label:<42} {unit:<9} {', '.join(cells):<44} {'  '.join(spreads)}", flush=True)


class Upstream(rig.Server):
    """Streams the pieces that `reply_to` gives for a request. If that gives a string, refuses the request with it."""

    def __init__(self):
        super().__init__()
        self.reply_to, self.script = lambda request: [], self._serve

    def _serve(self, wire):
        self.received.clear()
        reply = self.reply_to(wire.received.json) if wire.received.body else "There is no list of models."
        if isinstance(reply, str):
            wire.sized(json.dumps({"error": {"message": reply}}).encode(), rig.JSON, 400)
            return
        wire.start({"Content-Type": "application/x-ndjson"} if wire.received.path == PATHS["ollama"] else rig.SSE)
        for piece in itertools.chain(reply, [b""]):
            wire.chunks(piece)


class Track:
    """One upstream, and proxies in front of it. They share one core, and the upstream and clients another."""

    def __init__(self, folder, options):
        self.folder, self.upstream = Path(folder), Upstream()
        self.rounds, self.protocols, self.has_litellm = options.rounds, options.protocols, options.litellm
        cores = sorted(os.sched_getaffinity(0))
        self._core = cores[-1]
        pin(os.getpid(), cores[0])

    @contextlib.contextmanager
    def proxies(self, program="mitmdump", *, litellm=False, **scripts):
        """The floor, then toolmend or else the named `scripts`."""
        scripts = {"floor": processes.FLOOR} | (scripts or {"toolmend": "addon"})
        starts = {name: processes.mitmproxy(self.folder, self.upstream.url, s, program) for name, s in scripts.items()}
        if litellm:
            starts["LiteLLM"] = processes.litellm(self.folder, self.upstream.url)
        with contextlib.ExitStack() as stack:
            proxies = {name: stack.enter_context(start) for name, start in starts.items()}
            for proxy in proxies.values():
                pin(proxy.process.pid, self._core)
            yield proxies

    @contextlib.contextmanager
    def beside_litellm(self):
        with self.proxies(litellm=True) as proxies:
            yield {name: proxies[name] for name in ("toolmend", "LiteLLM")}

    def in_turn(self, contenders, measure, times=1):
        """Rounds in which each is measured once, in alternating order. An unmeasured one warms them up."""
        rounds = []
        for number in range(1 + times * self.rounds):
            order = reversed(contenders) if number % 2 else contenders
            rounds.append(dict.fromkeys(contenders) | {name: measure(contenders[name]) for name in order})
        return rounds[1:]

    def in_step(self, proxies, protocol, events):
        """Rounds in which all get the stream at once, an event a millisecond, and take turns within each."""

        def answer(request):
            fresh = with_new_ids(events)
            return paced(fresh, GAP, (time.monotonic() // GAP + 2 + request["seed"] / len(proxies)) * GAP)

        def run(place, proxy):
            return proxy.cpu_for(protocol, request_for(protocol) | {"seed": place})

        self.upstream.reply_to = answer
        with ThreadPoolExecutor(len(proxies)) as pool:
            costs = [list(pool.map(run, itertools.count(), proxies.values())) for _ in range(1 + self.rounds)]
        return [dict(zip(proxies, each, strict=True)) for each in costs[1:]]

    def burst(self, proxy, protocol, events, request=None):
        """Seconds of CPU for a reply that is sent as fast as it can be."""
        fresh = with_new_ids(events)
        self.upstream.reply_to = lambda request: fresh
        return proxy.cpu_for(protocol, request or request_for(protocol))
