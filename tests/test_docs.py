import json
import re

import pytest

from testkit import rules_page
from testkit.reading import normalize
from testkit.rig import ROOT
from toolmend import Rule
from toolmend.core.state import TRANSITIONS
from toolmend.samples.examples.shorthand import says
from toolmend.samples.sample import DONE

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_repair_in_the_readme_is_real():
    before, after = re.findall(r"(?m)^[-+] (\{.*)$", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert after.encode() in normalize(says(json.loads(before)["content"]).body).out


def test_the_event_on_the_architecture_page_is_real():
    before, after = (f"{line}\n\n".encode() for line in re.findall(r"(?m)^data: .*$", ARCHITECTURE))
    assert normalize(before + DONE).out.startswith(after)


def test_the_state_table_is_current():
    rows = re.findall(r"(?m)^\| `([A-Z_]+)` \|.*\| (.*) \|$", ARCHITECTURE)
    documented = {state: set(re.findall(r"\w+", leads_to)) for state, leads_to in rows}
    assert documented == {state.name: {each.name for each in moves.values()} for state, moves in TRANSITIONS.items()}


def test_the_symptoms_page_names_real_rules():
    names = re.findall(r"`([a-z]+(?:-[a-z]+)+)`", (ROOT / "docs/symptoms.md").read_text(encoding="utf-8"))
    assert names and set(names) <= set(map(str, Rule))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_source_file_that_is_named_exists(page):
    text = page.read_text(encoding="utf-8")
    for name in re.findall(r"`((?:\w+/)+(?:\w+\.py)?|scripts/[\w-]+)[` ]", text):
        assert (ROOT / name).exists() or (ROOT / "addon/toolmend" / name).exists(), name


def test_the_rules_page_is_current():
    assert rules_page.PAGE.read_text(encoding="utf-8") == rules_page.render(), "run scripts/make-docs"


def test_every_option_is_documented():
    declared = set(re.findall(r'"(toolmend_\w+)"', (ROOT / "addon/toolmend/proxy/options.py").read_text()))
    assert set(re.findall(r"^\| `(toolmend_\w+)`", (ROOT / "docs/running.md").read_text(), re.MULTILINE)) == declared


def test_the_library_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL)[1])
    assert "arguments-object [0] [0, 1]" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)
