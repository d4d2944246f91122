"""Lets `mitmdump -s addon` name toolmend's directory, although mitmproxy loads only files.

`toolmend.pth` runs this when Python starts a program whose name begins with "mitm". It is installed
outside the package so that it imports nothing of it.
"""

import re
from pathlib import Path

_FLAG = re.compile(r"-[qvn]*s|--scripts?")
_FLAG_WITH_VALUE = re.compile(r"(-[qvn]*s=?|--scripts?=)(.+)")


def name_entry_file(argv: list[str]) -> None:
    """Replace a script argument that is toolmend's directory, and no other, by the entry file in it."""
    for position in range(1, len(argv)):
        if _FLAG.fullmatch(argv[position - 1]):
            argv[position] = _entry_file(argv[position])
        elif joined := _FLAG_WITH_VALUE.fullmatch(argv[position]):
            argv[position] = joined[1] + _entry_file(joined[2])


def _entry_file(script: str) -> str:
    entry = Path(script, "__main__.py")
    return str(entry) if entry.is_file() and Path(script, "toolmend", "normalizer.py").is_file() else script
