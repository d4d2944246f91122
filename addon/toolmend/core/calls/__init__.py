"""Tool calls, from their first fragment to the check that lets a client run them."""
