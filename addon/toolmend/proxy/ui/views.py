"""The content views, and mitmweb's comment column."""

from abc import abstractmethod
from functools import partial
from weakref import WeakKeyDictionary

from mitmproxy import contentviews, ctx, http

from ...report import text
from ...report.record import FormatError
from .reports import Reporter, Source, off_the_loop, relabel, short_id
from .web import Pages

# In characters. mitmproxy goes over all of a view's text on the event loop, so it is cut while replies stream.
_LONGEST_VIEW = 1 << 15


class _View(contentviews.Contentview):
    """mitmproxy asks for a view's text on the event loop. In mitmweb, `prepare` has made it by then."""

    def __init__(self, reporter: Reporter, pages: Pages) -> None:
        self._reporter, self._pages = reporter, pages
        self._prepared: WeakKeyDictionary[http.HTTPFlow, str] = WeakKeyDictionary()

    async def prepare(self, flow: http.HTTPFlow) -> None:
        source = self._reporter.source_of(flow)
        self._prepared[flow] = await off_the_loop(partial(self._text, source))

    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        flow, reporter = metadata.flow, self._reporter
        if not isinstance(flow, http.HTTPFlow) or not reporter.handles(flow):
            return "toolmend did not handle this flow."
        if flow in self._prepared:
            return self._prepared.pop(flow)
        if ctx.master.addons.get("view") is not None and reporter.is_streaming and reporter.is_long(flow):
            return f"Showing so long a reply would pause the streams. Use\n:toolmend.export {short_id(flow)} report.txt"
        return self._text(reporter.source_of(flow))

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        return 0

    def _text(self, source: Source) -> str:
        try:
            shown = self._show(source)
        except FormatError as error:
            return "\n".join(text.wrap(f"toolmend: {error}."))
        if len(shown) <= _LONGEST_VIEW or not self._reporter.is_streaming:
            return shown
        link = self._pages.link_to(source.flow)
        return f"{shown[:_LONGEST_VIEW]}\n⋯ Showing the rest now would pause the streams.\n{link}"

    @abstractmethod
    def _show(self, source: Source) -> str: ...


class DiffView(_View):
    name = "toolmend diff"

    def is_default_for(self, flow: object, message: object) -> bool:
        """A flow that got no response shows its report in place of its request."""
        if not isinstance(flow, http.HTTPFlow) or message is not (flow.response or flow.request):
            return False
        return self._reporter.handles(flow) and bool(flow.response or flow.error)

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        return 2 if self.is_default_for(metadata.flow, metadata.http_message) else 0

    def _show(self, source: Source) -> str:
        report, flow = self._reporter.report(source, with_prompt=True), source.flow
        ctx.master.event_loop.call_soon_threadsafe(relabel, source, report)
        pointers = [f"Page: {link}"] if (link := self._pages.link_to(flow)) else []
        if ctx.master.addons.get("view") is not None:
            pointers.append(f"Command: toolmend.export {short_id(flow)} report.md")
        return text.render(report, text.EMOJI, pointers)


class UpstreamView(_View):
    name = "toolmend upstream"

    def _show(self, source: Source) -> str:
        most = 2 * _LONGEST_VIEW if self._reporter.is_streaming else None
        return text.render_raw([attempt.reply[:most] for attempt in source.record().tries])


class ReplyView(_View):
    name = "toolmend reply"

    def _show(self, source: Source) -> str:
        return text.render_replies(self._reporter.report(source, with_prompt=True))


class Views:
    def __init__(self, reporter: Reporter, pages: Pages) -> None:
        self._reporter = reporter
        self._diff = DiffView(reporter, pages)
        self._by_name = {
            view.name: view for view in (self._diff, UpstreamView(reporter, pages), ReplyView(reporter, pages))
        }

    def add_all(self) -> None:
        for name, view in self._by_name.items():
            if name not in contentviews.registry:
                contentviews.add(view)

    async def prepare(self, flow: object, message: object, name: str) -> None:
        is_default = name.lower() == "auto" and self._diff.is_default_for(flow, message)
        view = self._diff if is_default else self._by_name.get(name.lower())
        if view and isinstance(flow, http.HTTPFlow) and self._reporter.handles(flow):
            await view.prepare(flow)


def show_comment_column() -> None:
    if "web_columns" in ctx.options and "comment" not in ctx.options.web_columns:
        ctx.options.web_columns = [*ctx.options.web_columns, "comment"]
