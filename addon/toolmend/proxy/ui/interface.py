"""The addon behind all that people look at: views, pages, commands and the live display.

They share one addon because mitmproxy visits every addon on every hook, whether it has that hook or not.
"""

from mitmproxy import ctx, http

from ..saving import har
from ..traffic.repair import Repair
from .commands import Commands
from .refresher import UiRefresher
from .reports import Reporter
from .views import Views, show_comment_column
from .web import Pages


class Interface:
    name = "toolmend-interface"

    def __init__(self, repair: Repair) -> None:
        reporter = Reporter(repair)
        self._pages, self._refresher = Pages(reporter), UiRefresher(repair, reporter)
        self._views, self._commands = Views(reporter, self._pages), Commands(reporter, self._pages)

    def load(self, loader: object) -> None:
        self._views.add_all()
        ctx.master.commands.collect_commands(self._commands)

    def running(self) -> None:
        show_comment_column()
        self._pages.start(self._views.prepare)
        self._refresher.start()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        har.mend_text(flow)

    def response(self, flow: http.HTTPFlow) -> None:
        self._refresher.audit_later(flow)
