"""The types and words by which agents decide whether to try again."""

import json
import re

import pytest

from toolmend.core import Failure
from toolmend.protocols import errors
from toolmend.rules import Rule

SPELLINGS = [errors.chat_error, errors.chat_error_event, errors.messages_error, errors.ollama_error]
RETRIED = re.compile(r"server.error|overloaded|retry|50\d", re.IGNORECASE)


@pytest.mark.parametrize("spell", SPELLINGS)
@pytest.mark.parametrize(
    ("failure", "is_retried"),
    [
        (Failure(Rule.TRUNCATED_CALL, "Cut."), True),
        (Failure(Rule.TRUNCATED_CALL, "Cut.", is_final=True), False),
        (Failure(Rule.LIMIT_EXCEEDED, "Too long."), False),
        (Failure(Rule.MID_STREAM_ERROR, "The upstream's own."), False),
    ],
)
def test_only_an_error_that_may_pass_invites_a_retry(spell, failure, is_retried):
    error = json.dumps(spell(failure))
    assert failure.message in error and bool(RETRIED.search(error)) == is_retried


def test_a_final_error_has_the_types_that_agents_stop_on():
    final = Failure(Rule.TRUNCATED_CALL, "Cut.", is_final=True)
    assert {spell(final)["error"]["type"] for spell in SPELLINGS[:3]} == {"invalid_request_error"}
    assert errors.failed_response_error(final)["code"] == "invalid_prompt"
