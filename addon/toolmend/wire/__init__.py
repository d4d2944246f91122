"""Framing: the bytes of a body to frames and back. It knows no protocol."""
