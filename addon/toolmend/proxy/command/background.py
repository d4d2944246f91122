"""The proxy of `toolmend launch`, as a process that cannot outlive the command.

The command opens the listening socket and hands it over, so the agent can start at once: a request that comes before
mitmproxy has loaded waits in the socket's queue. The process has a session of its own, out of reach of the terminal's
signals. It holds one end of a pipe, which closes however the command ends, even by SIGKILL.
"""

import contextlib
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from . import mitm
from .route import Route

_SECONDS_TO_STOP = 5


@dataclass(frozen=True)
class ProxyPlan:
    """All that the process needs. It goes through the pipe, since any user can read a command line."""

    route: Route
    options: list[str] = field(repr=False)
    token: str = field(repr=False)
    key: str = field(repr=False)
    web_url: str | None = field(repr=False)
    folder: Path  # The run's temporary files.


class BackgroundProxy:
    """The command's side."""

    def __init__(self, plan: ProxyPlan) -> None:
        # Our copy of the socket is closed, so that the agent is refused, and does not wait, if the proxy dies.
        with (
            mitm.listen() as listener,
            tempfile.NamedTemporaryFile(prefix="toolmend-", suffix=".log", delete=False) as log,
        ):
            self.port: int = listener.getsockname()[1]
            self.log = Path(log.name)
            self._process = subprocess.Popen(
                # With -P, no file of the agent's project can stand in for a module.
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        self._send(plan)

    def attach(self, agent_pid: int) -> None:
        """Have the agent stopped too if the command is killed, so that it does not talk to a port that is free."""
        self._send(agent_pid)

    def stop(self) -> bool:
        """False if it had already ended."""
        was_running = self._process.poll() is None
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_STOP)
        self._process.kill()
        self._process.communicate()
        return was_running

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `stop` reports a process that has ended.
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()


def _main() -> int:
    pipe = os.fdopen(os.dup(0), "rb")  # Python cannot exit while a thread reads `sys.stdin` itself.
    plan: ProxyPlan = pickle.load(pipe)
    listener = socket.socket(fileno=int(sys.argv[1]))
    threading.Thread(target=_end_with_command, args=(pipe, plan.folder), daemon=True).start()

    # Only now, because mitmproxy is slow to load, and the command imports this module too.
    from .credentials import Credentials
    from .handover import Handover
    from .routing import Routing

    upstream, port = plan.route.upstream, listener.getsockname()[1]
    addons = [
        Routing([plan.route]),
        Credentials(upstream, plan.token, plan.key),
        Handover(listener, upstream.mode(port), plan.web_url),
    ]
    words = [*mitm.arguments({port: upstream}), "--no-server", *mitm.set_options(*plan.options)]
    return mitm.run(words, web=bool(plan.web_url), addons=addons)


def _end_with_command(pipe: IO[bytes], folder: Path) -> None:
    """A command that ends in good order stops this process first. So the pipe closes only if it was killed."""
    with contextlib.suppress(EOFError, ProcessLookupError):
        agent_pid = pickle.load(pipe)
        pipe.read()
        os.kill(agent_pid, signal.SIGTERM)
    shutil.rmtree(folder, ignore_errors=True)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(_main())
