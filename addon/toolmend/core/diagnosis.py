"""Says whether a turn has failed, and why. Text is a valid ending, so a turn with an answer seldom has."""

from collections.abc import Sequence

from ..markup import FailedLeak
from ..rules import Rule
from .choice import ChoiceState
from .endings import Ending, Failure, Finish, Outcome
from .failures import FailedTurn, FailureReason

_BY_RULE = {
    Rule.TRUNCATED_CALL: FailureReason.CUT_CALL,
    Rule.FINISH_UNKNOWN: FailureReason.CUT_CALL,
    Rule.ARGUMENTS_UNREADABLE: FailureReason.UNREADABLE_CALL,
    Rule.PARSER_FAILED: FailureReason.PARSER_FAILED,
    Rule.MID_STREAM_ERROR: FailureReason.UPSTREAM_ERROR,
    Rule.CONNECTION_BROKEN: FailureReason.BROKEN,
    Rule.DAMAGED_EVENT: FailureReason.BROKEN,
    Rule.INVALID_UTF8: FailureReason.BROKEN,
    Rule.REPLY_RESTARTED: FailureReason.BROKEN,
}
_BY_LEAK = {
    FailedLeak.CUT: FailureReason.CUT_CALL,
    FailedLeak.UNREADABLE: FailureReason.UNREADABLE_CALL,
    FailedLeak.UNDECLARED: FailureReason.UNKNOWN_TOOL,
}


def reason_for_failure(failure: Failure) -> FailureReason | None:
    """None if no second try could help, as when the reply is past a limit."""
    if failure.finish in (Finish.LENGTH, Finish.FILTERED):
        return FailureReason.TOKEN_LIMIT if failure.finish is Finish.LENGTH else None
    return _BY_RULE.get(failure.rule)


def reason_for_outcome(choice: ChoiceState, ending: Ending, outcome: Outcome) -> FailureReason | None:
    """None if the turn has not failed."""
    if outcome.calls or ending.finish in (Finish.FILTERED, Finish.PAUSED):
        return None
    leak, has_said_enough = choice.recovered.failure, choice.has_answer or ending.may_be_empty
    if outcome.finish is Finish.LENGTH:
        return FailureReason.TOKEN_LIMIT if choice.calls or leak or not has_said_enough else None
    if leak:
        return _BY_LEAK[leak]
    if choice.is_doubtful:
        return FailureReason.BARE_JSON
    if ending.says_calls:
        return FailureReason.PROMISED_CALL
    if choice.has_answer or ending.finish is Finish.UNKNOWN:
        return None
    if ending.finish is Finish.CUT or not ending.is_stated:
        return FailureReason.NO_FINISH
    if has_said_enough:
        return None
    return FailureReason.TOKEN_LIMIT if ending.at_limit else FailureReason.EMPTY


def error_for(reason: FailureReason, choice: ChoiceState) -> Failure | None:
    """The error for a turn that could otherwise end only with a stop that toolmend made up."""
    if reason is FailureReason.NO_FINISH:
        return Failure(Rule.TRUNCATED_REPLY, "The upstream's reply ended with no text, no tool call and no finish.")
    if reason is FailureReason.PROMISED_CALL and not choice.has_answer:
        return Failure(Rule.CALL_LOST, "The upstream's reply says that it calls a tool, but holds no call and no text.")
    return None


def finding_for(reason: FailureReason, choice: ChoiceState, *, asks_again: bool) -> Rule | None:
    """The fault of a turn whose own ending could be sent, unless recovery has reported it.

    An empty reply is valid, so it counts as a fault only where toolmend acts on it.
    """
    if reason is FailureReason.TOKEN_LIMIT and choice.calls:
        return Rule.TRUNCATED_CALL
    if reason is FailureReason.PROMISED_CALL and asks_again:
        return Rule.FINISH_WITHOUT_CALLS
    if reason in (FailureReason.EMPTY, FailureReason.TOKEN_LIMIT) and not choice.has_answer:
        return Rule.TURN_EMPTY if asks_again else Rule.REPLY_EMPTY
    return None


def describe(reason: FailureReason, choices: Sequence[ChoiceState], *, is_live: bool, is_stateful: bool) -> FailedTurn:
    """There is at most one choice."""
    text = "".join(choice.text_before_last_word for choice in choices)
    had_answer = reason is FailureReason.BARE_JSON or (bool(text.strip()) and choices[0].has_answer)
    repeatable = not is_stateful and not any(choice.has_other_output for choice in choices)
    return FailedTurn(reason, text, had_answer, is_live, repeatable)
