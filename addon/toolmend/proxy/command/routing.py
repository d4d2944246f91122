"""The addon that makes mitmproxy follow each upstream's `Route`."""

from collections.abc import Iterable

from mitmproxy import connection, ctx, http

from .route import Route


class Routing:
    name = "toolmend-routing"

    def __init__(self, routes: Iterable[Route]) -> None:
        self._routes = list(routes)
        self._proxies = {(each.upstream.host, each.upstream.port): each.proxy for each in self._routes if each.proxy}

    def running(self) -> None:
        """What the user told mitmproxy itself to trust comes before the environment."""
        for route in self._routes:
            if not (ctx.options.ssl_verify_upstream_trusted_ca or ctx.options.ssl_verify_upstream_trusted_confdir):
                ctx.options.update(
                    ssl_verify_upstream_trusted_ca=route.trusted_file,
                    ssl_verify_upstream_trusted_confdir=route.trusted_folder,
                )

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        address = flow.request.host, flow.request.port
        if flow.live and (proxy := self._proxies.get(address)):
            # A new object, because mitmproxy refuses to change the way of a connection that is open.
            flow.server_conn = connection.Server(address=address, via=(proxy.scheme, (proxy.host, proxy.port)))

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        """mitmproxy's own `upstream_auth` would also send the password to the upstream, in place of the key."""
        if proxy := self._proxies.get((flow.request.host, flow.request.port)):
            flow.request.headers.update(proxy.headers)
