"""Refusals of a field, by its name."""

from ....rules import Rule
from ..fix import Fix
from ..fixes import fields
from .words import FORBIDDEN, NO_TOOLS, REASONING_MISSING, either, member_of

FIXES = (
    Fix(
        Rule.FIELD_REFUSED,
        fields.remove_options,
        FORBIDDEN,
        # The server knows the option, and objects to its value, to its company, or to the history.
        unless=either(
            r"unsupported value|budget|adaptive|summary|thinking\.\w|tool.choice|with (?:function )?tools|block|\bitem",
            member_of("messages|input"),
            "assistant",
            REASONING_MISSING,
        ),
        subjects=fields.named_thinking_options,
    ),
    Fix(Rule.FIELD_REFUSED, fields.remove_fields, FORBIDDEN, clue=".", unless=NO_TOOLS, subjects=fields.named_fields),
)
