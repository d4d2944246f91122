"""The `toolmend` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ..proxy.command import StartError, mitm
from . import check, demo, launch, rules, serve


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words and words[0] in ("launch", "serve", "demo") else len(words)
    parser = argparse.ArgumentParser(
        prog="toolmend", description="Repairs malformed LLM tool calls in flight, and shows whose fault they were."
    )
    parser.add_argument("--version", action="version", version=f"toolmend {version('toolmend')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (launch, serve, check, rules, demo):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    commands.add_parser("path", help="Print the addon's path, for mitmproxy's -s.").set_defaults(run=_print_path)
    args = parser.parse_args(words[:split], argparse.Namespace(passed_on=words[split + 1 :]))
    try:
        return int(args.run(args))
    except StartError as error:
        print(f"toolmend: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _print_path(args: argparse.Namespace) -> int:
    print(mitm.SCRIPT)
    return 0
