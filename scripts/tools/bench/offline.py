"""The speed of the library, of reports, and of reading saved flows."""

import itertools
import statistics
import subprocess
import time
from dataclasses import replace

from scripts.tools import processes
from scripts.tools.bench import workloads
from scripts.tools.bench.measuring import report
from scripts.tools.bench.workloads import LEAKED_CALL, REPAIRED_CALL, TEXT
from testkit import rig
from testkit.families import GRAMMARS
from toolmend import Normalizer, jsontext
from toolmend.protocols import PROTOCOLS
from toolmend.report import text
from toolmend.report.examine import examine
from toolmend.report.report import build
from toolmend.samples.sample import request_for


def library(track):
    for protocol in track.protocols:
        for kind in workloads.kinds(protocol):
            events = workloads.events(protocol, kind, 20_000)
            speeds = [{"": len(events) / library_cost(events, protocol)} for _ in range(track.rounds)]
            report(f"{protocol}, {kind}", "events/s", speeds)
    for grammar, family in GRAMMARS.items():
        sizes = workloads.in_two_sizes("chat", LEAKED_CALL, family=family)
        report(grammar, "CPU ms", track.in_turn(sizes, library_cost), 1e3)
    for marker in ("<", "<tool_cal", "<tool_call>", "<function=bash><parameter=command>"):
        sizes = workloads.in_two_sizes("chat", TEXT, source=marker)
        report(f"only {marker}", "CPU ms", track.in_turn(sizes, library_cost), 1e3)


def reports(track):
    request, capture, flows = (track.folder / name for name in ("request.json", "capture", "saved.flows"))
    replay = [rig.BIN / "mitmdump", "-nr", flows, "--set", f"confdir={track.folder}", "-s"]
    for protocol, kind, count in itertools.product(track.protocols, (TEXT, REPAIRED_CALL), (10, 50_000)):
        capture.write_bytes(b"".join(workloads.events(protocol, kind, count)))
        request.write_bytes(jsontext.to_bytes(request_for(protocol)))
        track.upstream.reply_to = lambda _: [capture.read_bytes()]
        with rig.start(track.folder, track.upstream) as proxy:
            proxy.post(protocol=protocol).read()
        record = examine(PROTOCOLS[protocol], capture.read_bytes(), request.read_bytes())
        works = {
            "view": lambda r=record: text.render(build(replace(r))),
            "check": lambda: run([rig.BIN / "toolmend", "check", capture, "--request", request]),
            "-r": lambda: run([*replay, "addon"]),
            "bare -r": lambda: run([*replay, processes.FLOOR]),
        }
        rounds = track.in_turn(works, elapsed)
        seconds = ", ".join(f"{name} {statistics.median(each[name] for each in rounds):.2f}" for name in works)
        print(f"  {f'{protocol}, {kind}, {count:,} events':<44} seconds: {seconds}", flush=True)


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
