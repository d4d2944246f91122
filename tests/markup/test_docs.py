"""Runs the examples in docs/dialects.md. The word after `text` on a fence says what each should give."""

import json
import re
from pathlib import Path

import pytest

from testkit.families import FAMILIES
from tests.markup.replies import recover, tool
from toolmend import markup
from toolmend.context import RequestContext

PAGE = (Path(__file__).parents[2] / "docs" / "dialects.md").read_text(encoding="utf-8")
EXAMPLES = {match[2]: match for match in re.finditer(r"(?ms)^(`{3,})text (\S+)\n(.*?)\n\1$", PAGE)}
GUARDS = [label for label in EXAMPLES if label.startswith("markup-")]
DIALECTS = [label for label in EXAMPLES if label not in GUARDS]
VALUES = re.findall(r"(?m)^\| `(\{.*\})` \| `(.*)` \| `(.*)` \|$", PAGE)


def test_every_family_has_an_example():
    assert FAMILIES.keys() - DIALECTS == {"anthropic-prefixed", "kimi-k2-spaced"}  # Described in words.


@pytest.mark.parametrize("label", DIALECTS)
def test_dialect(label):
    example = EXAMPLES[label]
    rule = re.findall(r"(?m)^### .*`(.*)`$", PAGE[: example.start()])[-1]
    result = recover(example[3])
    assert result.calls == [("get_forecast", {"town": "Lyon", "days": 3})]
    assert (result.text, str(result.found[0].rule)) == ("", rule)


@pytest.mark.parametrize("guard", GUARDS)
def test_guard(guard):
    text = EXAMPLES[guard][3]
    result = recover(text)
    assert (result.text, result.calls, result.refused) == (text, [], [guard])


@pytest.mark.parametrize(("schema", "raw", "value"), VALUES)
def test_value(schema, raw, value):
    context = RequestContext([tool("set", key=json.loads(schema))])
    [(_, arguments)] = recover(f"<function=set><parameter=key>{raw}</parameter></function>", context=context).calls
    assert json.dumps(arguments["key"]) == value


def test_the_page_names_each_file_of_the_package_and_no_other():
    files = {file.name for file in Path(markup.__file__).parent.glob("[a-z]*.py")}
    assert set(re.findall(r"`(?:addon/toolmend/markup/)?(\w+\.py)`", PAGE)) == files
