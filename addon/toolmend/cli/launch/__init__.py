"""Run a coding agent against a server, through a proxy that ends with it."""

import argparse
import contextlib
import os
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

from ...proxy.command import StartError, mitm
from ...proxy.command.background import BackgroundProxy, ProxyPlan
from ...proxy.command.route import Route
from ...proxy.command.upstream import Upstream
from ...proxy.ui import TALLY_HEADING
from ...report.wording import printable
from . import agents, models

_PLACEHOLDER_KEY = "no-key"
_NOT_FOUND = 127  # As in a shell.
_LAST_LINES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help=f"{', '.join(agents.AGENTS)}, or any other command")
    parser.add_argument("url", metavar="URL", help="the server's base URL, with or without /v1")
    parser.add_argument("--model", metavar="M", help="default: the server's only model")
    parser.add_argument("--key-env", metavar="NAME", help="the environment variable that holds the server's key")
    parser.add_argument("--web", action="store_true", help="show the flows in mitmweb")
    parser.add_argument(
        "--set", action="append", default=[], metavar="OPTION=VALUE", help="an option of toolmend or mitmproxy"
    )
    parser.epilog = "Whatever follows -- goes to the agent."


def run(args: argparse.Namespace) -> int:
    if os.name != "posix":
        raise StartError("launch needs Linux, macOS or WSL; use `toolmend serve` here")
    from . import foreground  # It cannot be imported on Windows, where the other commands work.

    route = Route.from_environment(Upstream.parse(args.url))
    key = _key_in(args.key_env) if args.key_env else _PLACEHOLDER_KEY
    if not shutil.which(args.agent):
        _say(f"{args.agent}: command not found")
        return _NOT_FOUND
    if route.remark:
        _say(route.remark)
    model = args.model or models.only_model(route, key)
    web_url, web_options = _web_interface() if args.web else (None, [])
    token = f"toolmend-{secrets.token_hex(16)}"

    with tempfile.TemporaryDirectory(prefix="toolmend-", ignore_cleanup_errors=True) as folder:
        proxy = BackgroundProxy(ProxyPlan(route, [*args.set, *web_options], token, key, web_url, Path(folder)))
        try:
            _say(f"{model} at {route.upstream.origin}; the log is {proxy.log}")
            if web_url:
                _say(f"the flows are at {web_url}")
            target = agents.Target.behind(proxy.port, route.upstream, model, token, Path(folder))
            command, environment = agents.prepare(args.agent, args.passed_on, target)
            status = foreground.run(command, environment, on_start=proxy.attach)
        finally:
            lasted = proxy.stop()
    _sum_up(proxy.log, lasted=lasted)
    return foreground.end_like(status)


def _key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:  # The argument is not repeated, since it may be the key itself.
        raise StartError("--key-env takes the name of a variable, and that one is not exported or is empty")
    if not (key.isascii() and key.isprintable()):
        raise StartError(f"{variable} holds characters that no key has")
    return key


def _web_interface() -> tuple[str, list[str]]:
    """Its URL and options. They are chosen here, so that the URL can be shown before the agent takes the screen."""
    port, password = mitm.free_port(), secrets.token_hex(16)
    options = [f"web_port={port}", f"web_password={password}", "web_open_browser=false"]
    return f"http://127.0.0.1:{port}/?token={password}", options


def _sum_up(log: Path, *, lasted: bool) -> None:
    with contextlib.suppress(OSError):  # The terminal or the log may be gone, and the agent's status still counts.
        lines = log.read_text(errors="replace").splitlines()
        if not lasted:
            _say("the proxy ended before the agent did. Its log ends:", *lines[-_LAST_LINES:])
        elif TALLY_HEADING in lines:
            _say("tally, in flows:", *lines[lines.index(TALLY_HEADING) + 1 :], f"The log is {log}")
        else:
            _say("no model request came through the proxy")


def _say(*lines: str) -> None:
    """Standard output is the agent's."""
    print("toolmend:", "\n".join(map(printable, lines)), file=sys.stderr, flush=True)
