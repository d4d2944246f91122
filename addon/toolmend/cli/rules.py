"""List the rules, or explain one with an example."""

import argparse
import difflib
import sys

from ..report import text
from ..report.report import build
from ..rules import Rule
from ..samples.examples import EXAMPLES
from .terminal import style, write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="such as arguments-object")


def run(args: argparse.Namespace) -> int:
    if args.name is None:
        write("\n".join(f"{text.explain(rule)}\n" for rule in Rule))
        return 0
    try:
        rule = Rule.named(args.name)
    except KeyError:
        near = difflib.get_close_matches(args.name, [str(rule) for rule in Rule])
        hint = f"Did you mean {' or '.join(near)}?" if near else "`toolmend rules` lists them."
        print(f"toolmend: there is no rule {args.name!r}. {hint}", file=sys.stderr)
        return 2
    lines = [text.explain(rule)]
    if sample := EXAMPLES.get(rule):
        report = build(sample.examine())
        lines += ["", f"Example ({report.protocol}): - from the upstream, + to the client", ""]
        lines += [*text.reply_lines(report, style()), "", *text.event_lines(report, style())]
    write("\n".join(lines) + "\n")
    return 0
