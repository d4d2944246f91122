"""Writes docs/rules.md from the catalogue."""

from pathlib import Path

from toolmend import Rule
from toolmend.rules import Party

PAGE = Path(__file__).parents[1] / "docs" / "rules.md"
INTRODUCTION = """# Rules

Every change and every finding has one of these names. `toolmend rules NAME` explains one, and runs its example if a
reply alone can show it. `scripts/make-docs` writes this page from `addon/toolmend/rules.py`.
"""
SECTIONS = {
    "Interpreted": "The repair rests on a reading of what was meant. `toolmend_disable` turns these off.",
    "Lossless": "Only the spelling changes.",
    "Report only": "The fault cannot safely be repaired. It is passed on, or ended so that no client runs it.",
    "Notes": "These are nobody's fault, and leave the verdict clean.",
}


def section_of(rule):
    return "Notes" if rule.value.party is Party.NOBODY else rule.value.grade.value.capitalize()


def render():
    blocks = [INTRODUCTION]
    for title, meaning in SECTIONS.items():
        rules = [rule for rule in Rule if section_of(rule) == title]
        rows = "".join(f"| `{rule}` | {rule.value.problem} | {rule.value.action} |\n" for rule in rules)
        blocks.append(f"## {title}\n\n{meaning}\n\n| Rule | What it finds | What is done |\n|---|---|---|\n{rows}")
    return "\n".join(blocks)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
