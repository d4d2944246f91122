"""The only code that imports mitmproxy: hooks, options, views and saved flows."""
