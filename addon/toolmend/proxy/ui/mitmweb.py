"""All that toolmend uses of mitmweb's internals: a way to serve pages behind its login, and to prepare a view."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from mitmproxy import ctx

_VIEW_ROUTE = (
    r"/flows/(?P<flow_id>[0-9a-f-]+)/(?P<message>request|response)/content/(?P<content_view>[\w%-]+)(?:\.json)?"
)
_WRITE_LENGTH = 1 << 16


@dataclass(frozen=True)
class Page:
    content: str | bytes
    content_type: str = "text/html"
    status: int = 200
    file_name: str = ""  # Under which a browser saves it.


type Serve = Callable[[str, Callable[[str], str]], Awaitable[Page]]  # From the rest of the path, and the parameters.
type Prepare = Callable[[Any, Any, str], Awaitable[None]]  # From a flow, one of its messages, and a view's name.


def is_running() -> bool:
    return "web_port" in ctx.options


def address() -> str:
    host = ctx.options.web_host
    return f"http://{f'[{host}]' if ':' in host else host}:{ctx.options.web_port}"


def add_routes(root: str, serve: Serve, prepare: Prepare) -> None:
    """Serve pages under `root`, and await `prepare` before each content view, which itself cannot wait."""
    from mitmproxy.tools.web import app

    async def get_page(handler: app.RequestHandler, rest: str | None) -> None:
        page = await serve((rest or "").strip("/"), lambda name: handler.get_query_argument(name, ""))
        handler.set_status(page.status)
        handler.set_header("Content-Type", f"{page.content_type}; charset=utf-8")
        handler.set_header("Cache-Control", "no-store")
        if page.file_name:
            handler.set_header("Content-Disposition", f'attachment; filename="{page.file_name}"')
        for start in range(0, len(page.content), _WRITE_LENGTH):  # Each piece is compressed on the event loop.
            handler.write(page.content[start : start + _WRITE_LENGTH])
            await asyncio.gather(handler.flush(), asyncio.sleep(0), return_exceptions=True)

    def after_login(handler: app.RequestHandler, rest: str | None) -> None:
        handler.redirect(handler.request.uri or root, status=303)

    async def get_view(handler: Any, flow_id: str, message: str, content_view: str) -> None:
        await prepare(handler.flow, getattr(handler.flow, message, None), content_view)
        app.FlowContentView.get(handler, flow_id, message, content_view)

    # mitmweb's base class wraps each method in its check of the login. Its index page shows the login form.
    pages: Any = type("PageHandler", (app.IndexHandler,), {"get": get_page, "post": after_login})
    views: Any = type("ViewHandler", (app.FlowContentView,), {"get": get_view})
    if not issubclass(pages, app.AuthRequestHandler) or pages.get is get_page or views.get is get_view:
        raise RuntimeError("the pages would not be behind the login")
    vars(ctx.master)["app"].add_handlers(r".*", [(rf"{root}(/.*)?", pages), (_VIEW_ROUTE, views)])
