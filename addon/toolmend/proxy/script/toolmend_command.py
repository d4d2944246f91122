"""The script through which the `toolmend` command adds its own addons."""

from toolmend.proxy.command.mitm import command_addons as addons

__all__ = ["addons"]
