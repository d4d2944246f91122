"""Model traffic on its way through mitmproxy."""
