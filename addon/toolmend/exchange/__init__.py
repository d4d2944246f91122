"""One request and its tries at the upstream, with no I/O: when to ask again, request fixes, and what was learnt."""
