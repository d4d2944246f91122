"""The commands, for mitmweb's command bar and the console's prompt."""

import logging
import re
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mitmproxy import command, exceptions, http, types
from mitmproxy.utils import asyncio_utils

from ...report.formats import render_for
from ...report.record import FormatError
from . import mitmweb
from .reports import Reporter, Source, flow_with_id, flows_matching, off_the_loop
from .web import Pages

_ID = re.compile(r"@?([0-9a-f]{8}[0-9a-f-]*)")

logger = logging.getLogger(__name__)


class Commands:
    def __init__(self, reporter: Reporter, pages: Pages) -> None:
        self._reporter, self._pages = reporter, pages

    @command.command("toolmend.export")
    def export(self, flows: str, path: types.Path) -> None:
        """Write reports to a file: HTML, JSON or Markdown by its suffix, or else text.

        Name the flows by the id in their view, by @marked or @all, or by a filter.
        """
        write = partial(self._write, [self._reporter.source_of(flow) for flow in self._chosen(flows)], Path(path))
        if self._reporter.is_streaming:
            asyncio_utils.create_task(_in_background(write), name="toolmend export", keep_ref=True)
        else:
            write()

    @command.command("toolmend.open")
    def open(self, flow: str) -> None:
        """Open a flow's page in a browser. Name the flow by the id in its view."""
        if not self._pages.serving:
            raise exceptions.CommandError("The side-by-side pages need mitmweb. Try toolmend.export.")
        if len(chosen := self._chosen(flow)) > 1:
            raise exceptions.CommandError(f"That names {len(chosen)} flows, and a page shows one.")
        webbrowser.open(self._pages.link_to(chosen[0]))

    def _chosen(self, specification: str) -> list[http.HTTPFlow]:
        if specification == "@focus" and mitmweb.is_running() and len(flows_matching("@all")) > 1:
            raise exceptions.CommandError(
                "mitmweb does not tell addons which flow is selected, so @focus may be another. "
                "Use the command at the top of the flow's Response tab, which has its id."
            )
        by_id = (start := _ID.fullmatch(specification)) and flow_with_id(start[1])
        chosen = [by_id] if by_id else flows_matching(specification)
        if not (handled := list(filter(self._reporter.handles, chosen))):
            raise exceptions.CommandError("That names no flow that toolmend handled.")
        return handled

    def _write(self, sources: list[Source], path: Path) -> None:
        try:
            reports = [self._reporter.report(source, with_prompt=False) for source in sources]
            path.expanduser().write_text(render_for(path.suffix, reports), encoding="utf-8")
        except (OSError, FormatError) as error:
            raise exceptions.CommandError(str(error)) from None
        logger.info("toolmend: wrote %s", path)


async def _in_background(write: Callable[[], None]) -> None:
    try:
        await off_the_loop(write)
    except exceptions.CommandError as error:
        logger.warning("toolmend: nothing was exported: %s", error)
