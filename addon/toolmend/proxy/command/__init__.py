"""mitmproxy as the `toolmend` command runs it, with the addons that a user's own `mitmdump -s addon` does not get."""


class StartError(ValueError):
    """Something that the user must put right before toolmend can start. The message says what."""
