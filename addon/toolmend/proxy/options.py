"""The `toolmend_*` options. A bad value stops start-up, and is refused at run time."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from mitmproxy import ctx, exceptions, flowfilter
from mitmproxy.addonmanager import Loader

from ..exchange.policy import Policy
from ..exchange.retries import MOST_FAILURES
from ..normalizer import interpreted_rule
from ..rules import Grade, Rule
from . import compat

# mitmproxy does not enforce choices. The first is the default.
_CHOICES = {
    "toolmend_mode": (("repair", "observe"), "Repair replies, or only observe and report them."),
    "toolmend_calls": (("live", "whole"), "Send a long call as it arrives, or hold every call whole."),
    "toolmend_requests": (
        ("on-refusal", "off", "always"),
        "Fix a request once the server has refused it, never, or always, for servers that drop parts in silence.",
    ),
    "toolmend_keys": (("mask", "keep"), "Mask API keys in flows, saved files and reports, or keep them."),
    "toolmend_websockets": (
        ("refuse", "pass"),
        "Answer a WebSocket upgrade of a Responses endpoint with 426, so that the client uses HTTP, or let it pass.",
    ),
}
# The default, and the highest value.
_NUMBERS = {
    "toolmend_retries": (1, MOST_FAILURES - 1, "How often to ask the model again after a failed turn."),
    "toolmend_provider_port": (0, 65535, "The port through which a gateway reaches its provider; 0 for none."),
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """A flow keeps the settings that it began with."""

    policy: Policy = field(default_factory=Policy)
    filter: flowfilter.TFilter | None = None
    mask_keys: bool = True
    refuse_websockets: bool = True
    provider_port: int = 0


class Options:
    name = "toolmend-options"

    def __init__(self) -> None:
        self.current = Settings()
        self._running = False

    def load(self, loader: Loader) -> None:
        for name, (choices, purpose) in _CHOICES.items():
            loader.add_option(name, str, choices[0], f"{purpose} One of: {', '.join(choices)}.", choices)
        for name, (default, highest, purpose) in _NUMBERS.items():
            loader.add_option(name, int, default, f"{purpose} From 0 to {highest}.")
        names = ", ".join(str(rule) for rule in Rule if rule.value.grade is Grade.INTERPRETED)
        loader.add_option("toolmend_disable", Sequence[str], [], f"Rules to turn off. Any of: {names}.")
        loader.add_option("toolmend_filter", str, "", "Handle only requests that match this filter, such as ~d z.ai.")
        loader.add_option("toolmend_strict", bool, False, "Strip from chat replies all that OpenAI's schema lacks.")
        if problem := compat.refuse_unread_options("toolmend"):
            logger.error("toolmend: %s", problem)

    def running(self) -> None:
        self._running = True

    def configure(self, updated: set[str]) -> None:
        if not any(name.startswith("toolmend_") for name in updated):
            return
        try:
            self.current = _read()
        except ValueError as error:
            if self._running:
                raise exceptions.OptionsError(str(error)) from None
            logger.error("%s", error)  # This stops start-up without a traceback.


def _read() -> Settings:
    options = ctx.options
    for name, (choices, _) in _CHOICES.items():
        if getattr(options, name) not in choices:
            raise ValueError(f"{name} must be {' or '.join(choices)}, not {getattr(options, name)!r}")
    for name, (_, highest, _) in _NUMBERS.items():
        if not 0 <= getattr(options, name) <= highest:
            raise ValueError(f"{name} must be from 0 to {highest}, not {getattr(options, name)}")
    try:
        names = re.findall(r"[^,\s]+", ",".join(options.toolmend_disable))
        disabled = tuple(str(interpreted_rule(name)) for name in names)
    except ValueError as error:
        raise ValueError(f"toolmend_disable: {error}") from None
    try:
        flow_filter = flowfilter.parse(options.toolmend_filter) if options.toolmend_filter else None
    except ValueError as error:
        raise ValueError(f"toolmend_filter: {error}") from None
    policy = Policy(
        observe=options.toolmend_mode == "observe",
        calls=options.toolmend_calls,
        disabled=disabled,
        strict=options.toolmend_strict,
        retries=options.toolmend_retries,
        requests=options.toolmend_requests,
    )
    return Settings(
        policy,
        filter=flow_filter,
        mask_keys=options.toolmend_keys == "mask",
        refuse_websockets=options.toolmend_websockets == "refuse",
        provider_port=options.toolmend_provider_port,
    )
