import re
from pathlib import Path

import pytest

from testkit.reading import normalize
from toolmend import Normalizer, Rule
from toolmend.report.record import status_finding
from toolmend.report.report import build
from toolmend.rules import Grade
from toolmend.samples.examples import EXAMPLES

INTERPRETED = [rule for rule in EXAMPLES if rule.value.grade is Grade.INTERPRETED]


@pytest.mark.parametrize("rule", EXAMPLES, ids=str)
def test_each_example_shows_its_rule(rule):
    record = EXAMPLES[rule].examine()
    report = build(record)
    assert rule in record.rules
    assert not report.problems and not report.caveats
    assert rule.value.grade is Grade.REPORT_ONLY or record.client != record.upstream


def test_a_rule_without_an_example_is_about_more_than_a_reply_and_is_tested_by_name():
    tests = "".join(file.read_text() for file in Path(__file__).parent.rglob("test_*.py"))
    named = set(re.findall(r'(?<=")[a-z-]+(?=")|(?<=Rule\.)\w+', tests))
    assert [str(rule) for rule in Rule if rule not in EXAMPLES and not named & {str(rule), rule.name}] == []


def test_no_two_rules_are_aliases():
    assert len(Rule.__members__) == len(Rule)


@pytest.mark.parametrize("rule", INTERPRETED, ids=str)
def test_an_interpreted_rule_can_be_turned_off(rule):
    sample = EXAMPLES[rule]
    on, off = (normalize(sample.body, sample.protocol, sample.request, disable=names) for names in ([], [str(rule)]))
    assert str(rule) not in off.rules and "rule-disabled" in off.rules and "proxy-error" not in off.rules
    assert on.out != off.out


@pytest.mark.parametrize("name", ["header-repeated", "no-such-rule"])
def test_other_rules_cannot(name):
    with pytest.raises(ValueError, match="not an interpreted rule"):
        Normalizer(disable=[name])


@pytest.mark.parametrize(("status", "rule"), [(400, "request-refused"), (429, "http-error"), (502, "http-error")])
def test_an_http_error_is_about_the_request_unless_it_says_to_come_back(status, rule):
    assert str(status_finding(status).rule) == rule
