"""Measures the addon beside bare streaming mitmproxy, interleaved, by the proxy's CPU time. Prints medians."""

import argparse
import tempfile

from scripts.tools.bench import load, offline, per_event, per_request
from scripts.tools.bench.measuring import Track
from toolmend.protocols import PROTOCOLS

SECTIONS = {
    section.__name__: section
    for section in (
        *(per_event.live, per_event.mitmweb, per_request.requests, per_request.tries),
        *(load.scale, load.pages, load.memory, offline.library, offline.reports),
    )
}

parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
parser.add_argument("sections", nargs="*", choices=SECTIONS, help="all by default, which takes about 30 minutes")
parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--litellm", action="store_true", help="add LiteLLM's proxy, installed in .venv-litellm")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    track = Track(scratch, options)
    for name in options.sections or SECTIONS:
        print(name, flush=True)
        SECTIONS[name](track)
