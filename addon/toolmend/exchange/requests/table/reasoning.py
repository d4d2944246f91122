"""Refusals of a history for the reasoning that it has, or lacks."""

from ....rules import Rule
from ..fix import Fix
from ..fixes import reasoning
from .words import FORBIDDEN, FORCED_WHILE_THINKING, MISSING, REASONING_MISSING, WRONG_VALUE, either, member_of, near

_SIGNATURE_MISSING = near(r"thought.?signature", MISSING)
_THINKING_FIRST = r"(?:start|begin) with a thinking|expected .?thinking"
_FOREIGN = either(
    near("signature", r"invalid|not valid|corrupt|verif|mismatch|field required", 40),
    near("thinking", r"cannot be modified|invalid .?data", 120),
    r"encrypted.content|decrypt|could not be verified|thinking block must contain",
)
_NO_PLACEHOLDER_WILL_DO = either(
    "signature|without its required|cannot be disabled", _THINKING_FIRST, _FOREIGN, FORCED_WHILE_THINKING
)

# While the calls still have the ids and names by which they were remembered.
FIRST = (
    Fix(
        Rule.REASONING_DROPPED,
        reasoning.restore_reasoning,
        either(REASONING_MISSING, _SIGNATURE_MISSING, _THINKING_FIRST, near("reasoning|thinking", "preserved")),
        unless=FORCED_WHILE_THINKING,
        is_safe=True,
    ),
    Fix(
        Rule.REASONING_FOREIGN,
        reasoning.remove_foreign_reasoning,
        _FOREIGN,
        clue="signature",
        unless=_SIGNATURE_MISSING,
        subjects=reasoning.present_seals,
    ),
    Fix(Rule.REASONING_FOREIGN, reasoning.remove_reasoning_ids, r"not persisted|\brs_.{0,160}(?:not found|following)"),
    Fix(Rule.REASONING_REFUSED, reasoning.remove_reasoning_content, r"max\w* length (?:of )?0\b"),
    Fix(Rule.REASONING_REFUSED, reasoning.remove_textless_reasoning, r"item\W{1,3}content\W{1,4}is (?:not an|empty)"),
    Fix(
        Rule.REASONING_REFUSED,
        reasoning.remove_reasoning_fields,
        either(FORBIDDEN, r"(?:must|should) not|remove"),
        clue=r"reasoning_|extra_content",
        unless=either(REASONING_MISSING, _SIGNATURE_MISSING, FORCED_WHILE_THINKING),
        subjects=reasoning.named_reasoning_fields,
    ),
    Fix(
        Rule.REASONING_REFUSED,
        reasoning.remove_reasoning_blocks,
        near(r"(?:type|tag|variant|value)\W{1,4}(?:redacted_)?(?:thinking|reasoning)\b|thinking block", WRONG_VALUE),
        clue=near(r"thinking|reasoning\b", either(member_of("messages|input"), "block|item")),
        unless=either(_FOREIGN, _THINKING_FIRST, REASONING_MISSING),
    ),
)

# Once the history has its last shape, since calls may have been added to it.
LAST = (
    Fix(
        Rule.REASONING_DROPPED,
        reasoning.pad_calling_turns,
        REASONING_MISSING,
        clue="reasoning_content",
        unless=_NO_PLACEHOLDER_WILL_DO,
        implies=reasoning.restore_reasoning,
    ),
    Fix(
        Rule.REASONING_DROPPED,
        reasoning.pad_all_turns,
        REASONING_MISSING,
        unless=_NO_PLACEHOLDER_WILL_DO,
        is_last_resort=True,
        implies=reasoning.restore_reasoning,
    ),
    Fix(Rule.REASONING_DROPPED, reasoning.pad_signatures, _SIGNATURE_MISSING, implies=reasoning.restore_reasoning),
    Fix(Rule.THINKING_UNSIGNED, reasoning.pause_thinking, _THINKING_FIRST, is_last_resort=True),
)
