"""Send the three field reports through the proxy, and show each before and after."""

import argparse
import contextlib
import http.client
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .. import jsontext
from ..proxy.command import StartError, mitm
from ..proxy.command.upstream import Upstream
from ..report import text
from ..report.report import build
from ..samples.field_reports import FIELD_REPORTS
from ..samples.sample import PATHS, Sample, to_stream
from ..samples.upstream import StandIn
from .terminal import style, write

_START_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--web", action="store_true", help="show the flows in mitmweb, until Ctrl-C")


def run(args: argparse.Namespace) -> int:
    by_model = {sample.request["model"]: sample for sample in FIELD_REPORTS}
    upstream = StandIn(lambda request: (to_stream([event]) for event in by_model[request["model"]].events))
    port = mitm.free_port()
    words = [*mitm.arguments({port: Upstream.parse(upstream.url)}), *args.passed_on]
    if args.web:
        threading.Thread(target=_send_all, args=(port,), daemon=True).start()
        return mitm.run(words, web=True)
    with tempfile.TemporaryDirectory() as folder:
        flows = Path(folder, "demo.flows")
        with mitmdump([*words, "-q", "-w", str(flows), "--set", f"confdir={folder}"]):
            _send_all(port)
        _show(flows.read_bytes())
    return 0


@contextlib.contextmanager
def mitmdump(words: list[str]) -> Iterator[None]:
    program = "from mitmproxy.tools.main import mitmdump; mitmdump()"
    with subprocess.Popen([sys.executable, "-c", program, *words], stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def send(port: int, sample: Sample) -> bytes:
    """Ask the proxy for a sample, once it is listening."""
    deadline = time.monotonic() + _START_SECONDS
    while True:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            try:
                connection.request(
                    "POST",
                    PATHS[sample.protocol],
                    jsontext.to_bytes(sample.request),
                    {"Content-Type": "application/json"},
                )
                return connection.getresponse().read()
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise StartError("mitmproxy did not start") from None
        time.sleep(0.1)


def _send_all(port: int) -> None:
    for sample in FIELD_REPORTS:
        send(port, sample)


def _show(flow_file: bytes) -> None:
    from ..proxy.saving.files import read_records

    for number, (sample, record) in enumerate(zip(FIELD_REPORTS, read_records(flow_file), strict=True), 1):
        report, look = build(record), style()
        summary = f"{report.headline}: {', '.join(str(count.rule) for count in report.rules)}"
        lines = [look.strong.format(f"{number}. {sample.title}"), *text.wrap(summary), ""]
        write("\n".join([*lines, *text.event_lines(report, look), "", *text.reply_lines(report, look), "\n\n"]))
    write("Lines with - came from the upstream; lines with + went to the client.\n")
    write("For your own server, give its URL: scripts/run URL, or toolmend serve URL.\n")
