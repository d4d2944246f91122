"""The script in an installed copy. Only scripts are here, because mitmproxy puts their folder first on `sys.path`."""

from toolmend.proxy.addons import addons

__all__ = ["addons"]
