"""The addon behind all that people look at: views, pages, commands and the live display.

They share one addon because mitmproxy visits every addon on every hook, whether it has that hook or not.
"""

from mitmproxy import ctx, http

from . import views
from .commands import Commands
from .follower import Follower
from .repair import Repair
from .web import Pages


class Interface:
    name = "toolmend-interface"

    def __init__(self, repair: Repair) -> None:
        self._repair, self._pages, self._follower = repair, Pages(repair), Follower(repair)

    def load(self, loader: object) -> None:
        views.add_all(self._repair, self._pages)
        ctx.master.commands.collect_commands(Commands(self._repair, self._pages))

    def running(self) -> None:
        views.show_comment_column()
        self._pages.start()
        self._follower.start()

    def response(self, flow: http.HTTPFlow) -> None:
        self._follower.audit_later(flow)
