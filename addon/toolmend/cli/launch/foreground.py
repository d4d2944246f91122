"""Runs the agent so that a terminal, a shell or a supervisor cannot tell that this process stands in between.

The agent shares this process's group, so the keyboard's signals reach it directly. This process blocks its own
signals and takes them one at a time: it passes on those that were sent to it alone, stops when the agent is
suspended, and ends as the agent did.
"""

import os
import resource
import signal
from collections.abc import Callable

from ...proxy.command import StartError

_KEYBOARD = {signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP}
_WATCHED = {*_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def run(command: list[str], environment: dict[str, str], on_start: Callable[[int], None]) -> int:
    """The exit status, or minus the fatal signal. Signals stay blocked, so that nothing cuts the clean-up short."""
    signal.signal(signal.SIGCHLD, lambda *_: None)  # Some systems discard a signal that has no handler.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
    try:
        agent = os.posix_spawnp(command[0], command, environment, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON)
    except OSError as error:
        raise StartError(f"cannot run {command[0]}: {error.strerror}") from None
    on_start(agent)
    while True:
        changed, status = os.waitpid(agent, os.WNOHANG | os.WUNTRACED)
        if not changed:
            _pass_on_next_signal(agent)
        elif not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        elif os.WSTOPSIG(status) == signal.SIGTSTP or _has_terminal():
            signal.raise_signal(signal.SIGSTOP)  # The shell takes the terminal back, until `fg`.
            os.kill(agent, signal.SIGCONT)


def end_like(status: int) -> int:
    """Die of the signal that the agent died of, if any: a shell ends a loop on that, but not on a status of 130."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        signal.raise_signal(-status)
    return status if status >= 0 else 128 - status


def _pass_on_next_signal(agent: int) -> None:
    """A second Ctrl-C makes most agents quit, so a signal that the agent got too is not repeated."""
    if hasattr(signal, "sigwaitinfo"):
        info = signal.sigwaitinfo(_WATCHED)
        number, from_kernel = info.si_signo, info.si_code > 0
        got_it_too = info.si_pid == agent or (number in _KEYBOARD and from_kernel)
    else:  # macOS does not say who sent it.
        number = signal.sigwait(_WATCHED)
        got_it_too = number in _KEYBOARD and _has_terminal()
    if number != signal.SIGCHLD and not got_it_too:
        os.kill(agent, number)


def _has_terminal() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
