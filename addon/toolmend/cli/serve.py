"""Proxy an upstream, and repair its replies."""

import argparse

from ..proxy.command import mitm
from ..proxy.command.route import Route
from ..proxy.command.upstream import Upstream

DEFAULT_PORT = 8417  # Not 8080, which llama-server and mitmproxy both use.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="the base URL that the client uses now")
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, help="on 127.0.0.1 (default: %(default)s)")
    parser.add_argument("--web", action="store_true", help="show the flows in mitmweb")
    parser.add_argument(
        "--provider", metavar="URL", help="if URL is a gateway: its provider, which is then observed on the next port"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="also show every connection and request")
    parser.epilog = "Whatever follows -- goes to mitmproxy, as in: -- -w saved.flows --set toolmend_mode=observe"


def run(args: argparse.Namespace) -> int:
    from ..proxy.command.routing import Routing  # It imports mitmproxy, which other commands should not wait for.

    upstreams = {args.port: Upstream.parse(args.url)}
    provider_port = args.port + 1 if args.provider else 0
    if args.provider:
        upstreams[provider_port] = Upstream.parse(args.provider)
    words = mitm.arguments(upstreams, provider_port)
    routes = {port: Route.from_environment(upstream) for port, upstream in upstreams.items()}
    for port in routes:
        mitm.listen(port).close()  # This error is clearer than mitmproxy's.
    addons = [Routing(routes.values()), _Announcer(routes)]
    return mitm.run([*words, *args.passed_on], web=args.web, verbose=args.verbose, addons=addons)


class _Announcer:
    """An addon that prints each URL once it works, so that a script can wait for the line."""

    def __init__(self, routes: dict[int, Route]) -> None:
        self._routes = routes

    def running(self) -> None:
        for (port, route), who in zip(self._routes.items(), ("client", "gateway"), strict=False):
            print(f"Base URL for your {who}: {route.upstream.base_url(port)}", flush=True)
            if route.remark:
                print(f"toolmend: {route.remark}", flush=True)
