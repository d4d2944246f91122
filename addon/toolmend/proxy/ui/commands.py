"""The commands, for mitmweb's command bar and the console's prompt."""

import logging
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from mitmproxy import command, exceptions, flow, http, types

from ...report.formats import render_for
from ...report.record import FormatError
from ..traffic.repair import Repair
from .reports import report_of
from .web import Pages

logger = logging.getLogger(__name__)


class Commands:
    def __init__(self, repair: Repair, pages: Pages) -> None:
        self._repair, self._pages = repair, pages

    @command.command("toolmend.export")
    def export(self, flows: Sequence[flow.Flow], path: types.Path) -> None:
        """Write the flows' reports to a file: HTML, JSON or Markdown by its suffix, or else text."""
        try:
            reports = [report_of(each, self._repair) for each in flows if isinstance(each, http.HTTPFlow)]
            if not (found := list(filter(None, reports))):
                raise exceptions.CommandError("toolmend handled none of these flows.")
            Path(path).expanduser().write_text(render_for(Path(path).suffix, found), encoding="utf-8")
        except (OSError, FormatError) as error:
            raise exceptions.CommandError(str(error)) from None
        logger.info("toolmend: wrote %s", path)

    @command.command("toolmend.open")
    def open(self, chosen: flow.Flow) -> None:
        """Open the flow's side-by-side page in a browser."""
        if not (isinstance(chosen, http.HTTPFlow) and (link := self._pages.link_to(chosen))):
            raise exceptions.CommandError("The side-by-side pages need mitmweb. Try toolmend.export.")
        webbrowser.open(link)
