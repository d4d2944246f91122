"""The run of markup that the text so far ends with.

A model ends its turn when it calls, so only this run can be calls. Blocks join it while nothing but white space
parts them. Anything else, in any script, shows that it was an example or a draft, and its text flows on.
"""

from .. import limits
from ..rules import Rule
from .blocks import MarkupBlock, Shape
from .outcome import MarkupRefusal
from .parse import excerpt


class LastWord:
    def __init__(self, start: int) -> None:
        self.start = start  # With any white space that opens the reply.
        self.blocks: list[MarkupBlock] = []
        self.is_held = True  # False once it is known to stay text even if nothing follows.
        self.holds_calls = False  # Whether any block is written as a call.
        self._call_count = 0

    def add(self, block: MarkupBlock) -> None:
        self.blocks.append(block)
        self.holds_calls |= block.shape is Shape.CALL
        self._call_count += len(block.calls) or 1
        limits.check_calls(self._call_count)

    def as_draft(self) -> MarkupRefusal | None:
        """What to report when the model goes on. A draft's faults are no faults of the reply."""
        for block in reversed(self.blocks):
            if block.refusal and not block.refusal.failure:
                return block.refusal
            if block.shape is Shape.CALL:
                return MarkupRefusal(
                    Rule.MARKUP_DRAFTED, f"The call to {excerpt(block.name)} is not the model's last word."
                )
        return None
