"""The addon that leaves a terminal with toolmend's lines, and with mitmproxy's warnings."""

import logging

from mitmproxy import ctx

_CHATTY_LOGGERS = ("mitmproxy.proxy.server", "mitmproxy.addons.script")


class Quiet:
    """What the user asks of mitmproxy itself, with its -v or --flow-detail, stays."""

    name = "toolmend-quiet"

    def __init__(self) -> None:
        _set_level(logging.WARNING)  # Already now, since a script is announced before any hook of its own runs.

    def configure(self, updated: set[str]) -> None:
        _set_level(logging.NOTSET if ctx.options.termlog_verbosity == "debug" else logging.WARNING)

    def running(self) -> None:
        if "flow_detail" in ctx.options and not ctx.options.has_changed("flow_detail"):
            ctx.options.flow_detail = 0


def _set_level(level: int) -> None:
    for name in _CHATTY_LOGGERS:
        logging.getLogger(name).setLevel(level)
