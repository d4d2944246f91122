"""Runs mitmdump or mitmweb in this process, on loopback, with the addon."""

import io
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

from . import StartError
from .upstream import Upstream, is_local

SCRIPT = Path(__file__).parent.with_name("script") / "toolmend_addon.py"
_COMMAND_SCRIPT = SCRIPT.with_name("toolmend_command.py")
_A_WEEK = 7 * 24 * 3600

command_addons: list[object] = []  # mitmproxy's programs take addons only from scripts, so one imports this list.


def listen(port: int = 0) -> socket.socket:
    """By default, on any free port."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise StartError(f"cannot listen on port {port} ({error}); choose another --port") from None


def free_port() -> int:
    with listen() as spare:
        return int(spare.getsockname()[1])


def arguments(upstreams: dict[int, Upstream], provider_port: int = 0) -> list[str]:
    """mitmproxy's arguments for an upstream behind each of these ports."""
    words = ["-s", str(SCRIPT), "--listen-host", "127.0.0.1"]
    for port, upstream in upstreams.items():
        if upstream.port in upstreams and is_local(upstream.host):
            raise StartError(
                f"port {upstream.port} would be toolmend itself; name the real server, or choose another --port"
            )
        words += ["--mode", upstream.mode(port)]
    return words + set_options(
        "connection_strategy=lazy",  # Otherwise an upstream that is down gives a bare close, not a 502.
        f"tcp_timeout={_A_WEEK}",  # A local model may read a prompt for a very long time.
        f"toolmend_provider_port={provider_port}",
    )


def set_options(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]


def run(words: Sequence[str], *, web: bool, verbose: bool = False, addons: Sequence[object] = ()) -> int:
    """The hooks of `addons` run before toolmend's own."""
    from mitmproxy.tools import main

    from .quiet import Quiet

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # So that a log file can be followed.
    command_addons[:] = addons if verbose else [Quiet(), *addons]
    return (main.mitmweb if web else main.mitmdump)(["-s", str(_COMMAND_SCRIPT), *words]) or 0
