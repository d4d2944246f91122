"""Where two sides differ: in which events, in which fields, and in which characters."""
