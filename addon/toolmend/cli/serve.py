"""Proxy an upstream, and repair its replies."""

import argparse

from ..proxy import launch
from ..proxy.launch import Upstream


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="the base URL that the client uses now")
    parser.add_argument("--port", type=int, default=launch.DEFAULT_PORT, help="on 127.0.0.1 (default: %(default)s)")
    parser.add_argument("--web", action="store_true", help="show the flows in mitmweb")
    parser.add_argument(
        "--provider", metavar="URL", help="if URL is a gateway: its provider, which is then observed on the next port"
    )
    parser.epilog = "Whatever follows -- goes to mitmproxy, as in: -- -w saved.flows --set toolmend_mode=observe"


def run(args: argparse.Namespace) -> int:
    routes = {args.port: Upstream.parse(args.url)}
    provider_port = args.port + 1 if args.provider else 0
    if args.provider:
        routes[provider_port] = Upstream.parse(args.provider)
    words = launch.arguments(routes, provider_port)
    for (port, upstream), who in zip(routes.items(), ("client", "gateway"), strict=False):
        print(f"Base URL for your {who}: {upstream.base_url(port)}", flush=True)
    return launch.run([*words, *args.mitmproxy_options], web=args.web)
