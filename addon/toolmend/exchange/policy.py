"""What the user allows toolmend to do with one request."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Policy:
    observe: bool = False
    calls: Literal["live", "whole"] = "live"
    disabled: tuple[str, ...] = ()
    strict: bool = False
    retries: int = 1
    requests: Literal["on-refusal", "off", "always"] = "on-refusal"
    adds_notes: bool = True

    def with_one_try(self) -> "Policy":
        return replace(self, retries=0, requests="off")

    def with_no_rewriting(self) -> "Policy":
        """For a signed request, which can be sent again only as it is."""
        return replace(self, requests="off", adds_notes=False)
