"""What the user allows toolmend to do with one request."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Policy:
    observe: bool = False
    calls: Literal["live", "whole"] = "live"
    disabled: tuple[str, ...] = ()
    strict: bool = False
