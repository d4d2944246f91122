"""The addon behind all that people look at: views, pages, commands and the live display.

They share one addon because mitmproxy visits every addon on every hook, whether it has that hook or not.
"""

from mitmproxy import ctx, http

from ..traffic.repair import Repair
from . import views
from .commands import Commands
from .refresher import UiRefresher
from .web import Pages


class Interface:
    name = "toolmend-interface"

    def __init__(self, repair: Repair) -> None:
        self._repair, self._pages, self._refresher = repair, Pages(repair), UiRefresher(repair)

    def load(self, loader: object) -> None:
        views.add_all(self._repair, self._pages)
        ctx.master.commands.collect_commands(Commands(self._repair, self._pages))

    def running(self) -> None:
        views.show_comment_column()
        self._pages.start()
        self._refresher.start()

    def response(self, flow: http.HTTPFlow) -> None:
        self._refresher.audit_later(flow)
