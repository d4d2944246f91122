"""The cost of each event of a long reply."""

from scripts.tools import processes
from scripts.tools.bench import workloads
from scripts.tools.bench.measuring import report
from scripts.tools.bench.workloads import REPAIRED_CALL, TEXT

EVENTS = 2000


def live(track):
    with track.proxies(twin=processes.FLOOR) as proxies:  # How much of a ratio is noise.
        compare(track, proxies, "chat", TEXT)
    with track.proxies() as proxies:
        for protocol in track.protocols:
            for kind in workloads.kinds(protocol):
                compare(track, proxies, protocol, kind)
    if track.has_litellm:
        with track.beside_litellm() as proxies:
            compare(track, proxies, "chat", TEXT)


def mitmweb(track):
    with track.proxies("mitmweb") as proxies:
        for kind in (TEXT, REPAIRED_CALL):
            compare(track, proxies, "chat", kind)


def compare(track, proxies, protocol, kind):
    events = workloads.events(protocol, kind, EVENTS)
    scale = 1e6 / len(events)
    report(f"{protocol}, {kind}, 1 ms apart", "µs/event", track.in_step(proxies, protocol, events), scale)
    bursts = track.in_turn(proxies, lambda proxy: track.burst(proxy, protocol, events), 4)
    report(f"{protocol}, {kind}, burst", "µs/event", bursts, scale)
