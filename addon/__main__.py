"""What `mitmdump -s addon` loads."""

from toolmend.proxy.addons import addons

__all__ = ["addons"]
