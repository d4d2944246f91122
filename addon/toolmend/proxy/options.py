"""The `toolmend_*` options. A bad value stops start-up, and is refused at run time."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mitmproxy import ctx, exceptions, flowfilter
from mitmproxy.addonmanager import Loader

from ..normalizer import interpreted_rule

_CHOICES = {
    "toolmend_mode": (("repair", "observe"), "Repair replies, or only observe and report them."),
    "toolmend_calls": (("live", "whole"), "Send a long call as it arrives, or hold every call whole."),
    "toolmend_keys": (("mask", "keep"), "Mask API keys in saved flows, HAR files and reports, or keep them."),
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """A flow keeps the settings that it began with."""

    observe: bool = False
    calls: Literal["live", "whole"] = "live"
    disabled: tuple[str, ...] = ()
    strict: bool = False
    filter: flowfilter.TFilter | None = None
    mask_keys: bool = True
    provider_port: int = 0


class Options:
    name = "toolmend-options"

    def __init__(self) -> None:
        self.current = Settings()
        self._running = False

    def load(self, loader: Loader) -> None:
        for name, (choices, description) in _CHOICES.items():
            loader.add_option(name, str, choices[0], description, choices)
        loader.add_option("toolmend_disable", Sequence[str], [], "Interpreted rules to turn off, by name.")
        loader.add_option("toolmend_filter", str, "", "Handle only requests that match this flow filter.")
        loader.add_option("toolmend_strict", bool, False, "Strip from chat replies all that OpenAI's schema lacks.")
        loader.add_option("toolmend_provider_port", int, 0, "The port through which a gateway reaches its provider.")
        # Left to mitmproxy, a value of the wrong type would drop the addon and leave the proxy running.
        try:
            ctx.options.process_deferred()
            problem = "there is no such option"
        except (exceptions.OptionsError, TypeError) as error:
            problem = str(error)
        if unread := [name for name in ctx.options.deferred if name.startswith("toolmend")]:
            logger.error("toolmend: cannot set %s: %s", ", ".join(unread), problem)
            for name in unread:
                del ctx.options.deferred[name]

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
    try:
        names = re.findall(r"[^,\s]+", ",".join(options.toolmend_disable))
        disabled = tuple(str(interpreted_rule(name)) for name in names)
    except ValueError as error:
        raise ValueError(f"toolmend_disable: {error}") from None
    try:
        flow_filter = flowfilter.parse(options.toolmend_filter) if options.toolmend_filter else None
    except ValueError as error:
        raise ValueError(f"toolmend_filter: {error}") from None
    return Settings(
        observe=options.toolmend_mode == "observe",
        calls=options.toolmend_calls,
        disabled=disabled,
        strict=options.toolmend_strict,
        filter=flow_filter,
        mask_keys=options.toolmend_keys == "mask",
        provider_port=options.toolmend_provider_port,
    )
