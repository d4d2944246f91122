import json

import pytest

from testkit.conversations import Call, Result, fixed, prepare, refuse, request, said, user
from toolmend.exchange.requests import RequestFixer

WORDS = "System message must be at the <beginning>."
LATE_SYSTEM = request("chat", user(), said("system", "It is March."))


@pytest.mark.parametrize(
    "body",
    [
        {"error": WORDS},
        {"object": "error", "message": WORDS},
        {"detail": WORDS},
        {"detail": [{"msg": WORDS, "loc": ["body"]}]},
        [{"error": {"code": 400, "message": WORDS}}],
        {
            "error": {
                "message": "Provider returned error",
                "metadata": {"raw": json.dumps({"error": {"message": WORDS}})},
            }
        },
        {"error": {"message": f"litellm.BadRequestError: {json.dumps({'message': WORDS})}. Received Model Group=m"}},
        f"event: response.failed\ndata: {json.dumps({'response': {'error': {'message': WORDS}}})}\n\n".encode(),
        b'\xef\xbb\xbf{"error":"System message must be at the \\u003cbeginning\\u003e."}',
        WORDS.encode() + b"\xff",
    ],
)
def test_the_words_are_found_however_they_are_wrapped(body):
    assert fixed("chat", LATE_SYSTEM, body).body["messages"][1]["role"] == "user"


@pytest.mark.parametrize(
    "body",
    [
        {"detail": [{"msg": "Input should be less than 2", "loc": ["body", "top_p"], "input": {"text": WORDS}}]},
        "1 validation error: " + repr({"msg": "Input should be less than 2", "input": [{"role": "x", "text": WORDS}]}),
        f"top_p\n  Input should be less than 2 [input_value={WORDS!r}]",
        f"error parsing tool call: raw={WORDS!r}",
        b"",
        b"[" * 100_000,
        b'{"a":' * 100_000,
    ],
    ids=lambda body: str(body)[:20],
)
def test_quoted_text_and_junk_point_at_nothing(body):
    assert fixed("chat", LATE_SYSTEM, body) is None


@pytest.mark.parametrize("status", [401, 403, 413, 429, 503, 529])
def test_a_status_that_the_client_handles_is_no_refusal(status):
    fixer = RequestFixer()
    assert refuse(fixer, prepare(fixer, "chat", LATE_SYSTEM), WORDS, status) is None


def test_nothing_is_guessed_from_a_failure_that_may_pass():
    fixer, body = RequestFixer(), request("chat", user(), Call(), Result(), user())
    sent = prepare(fixer, "chat", body)
    assert refuse(fixer, sent, "The worker with this role is restarting.", 500) is None
    assert refuse(fixer, sent, "This role cannot come here.", 400).is_changed
