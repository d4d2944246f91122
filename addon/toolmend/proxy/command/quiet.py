"""The addon that leaves a terminal with toolmend's lines, and with mitmproxy's warnings."""

import logging

from mitmproxy import ctx
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

_CHATTY_LOGGERS = ("mitmproxy.proxy.server", "mitmproxy.addons.script")

logger = logging.getLogger(__name__)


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

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        """The one line about connections that is not noise."""
        logger.warning("toolmend: cannot connect: %s", data.server.error)


def _set_level(level: int) -> None:
    for name in _CHATTY_LOGGERS:
        logging.getLogger(name).setLevel(level)
