import re

import pytest

from testkit import rules_page
from testkit.rig import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
        assert not anchor or re.search(rf"(?im)^#+ {anchor.replace('-', '.')}$", target.read_text(encoding="utf-8"))
