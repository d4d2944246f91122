"""The script in an installed copy. It is alone here because mitmproxy puts its folder first on `sys.path`."""

from toolmend.proxy.addons import addons

__all__ = ["addons"]
