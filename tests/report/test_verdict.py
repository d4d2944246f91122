"""Whose fault a turn with several tries is."""

import pytest

from testkit.records import CUT, LS, MISPLACED_REFUSAL, MISPLACED_REQUEST, record_of, refusal
from testkit.turns import PARSER_ERROR, Reply, valid
from toolmend.report.report import build
from toolmend.report.summary import summarize
from toolmend.samples.events import Part

GOOD, CUT_CALL, EMPTY = valid("chat", LS), valid("chat", CUT), valid("chat")
RETYPED = valid("chat", Part(['{"command":"ls","timeout":"5"}'], "bash"))


@pytest.mark.parametrize(
    ("replies", "verdict"),
    [
        ([GOOD], "clean"),
        ([EMPTY, GOOD], "upstream, repaired"),
        ([CUT_CALL, RETYPED], "upstream, repaired"),
        ([Reply(PARSER_ERROR, 500), GOOD], "upstream, repaired"),
        ([EMPTY, EMPTY], "upstream, not repaired"),
        ([CUT_CALL, refusal("Slow down", 429)], "upstream, not repaired"),
        ([Reply(PARSER_ERROR, 400), Reply(PARSER_ERROR, 400)], "upstream, not repaired"),
        ([refusal("Slow down", 429)], "upstream, not repaired"),
        ([refusal("Bad key", 401)], "request, refused"),
        ([MISPLACED_REFUSAL, refusal("Still no")], "request, refused"),
        ([MISPLACED_REFUSAL, GOOD], "request, repaired"),
        ([MISPLACED_REFUSAL, RETYPED], "request, repaired"),
        ([MISPLACED_REFUSAL, CUT_CALL, CUT_CALL], "upstream, not repaired"),
    ],
)
def test_the_first_label_and_the_report_name_one_party(replies, verdict):
    record = record_of("chat", *replies, request=MISPLACED_REQUEST)
    assert (summarize(record, "").verdict.value, build(record).verdict.value) == (verdict, verdict)
