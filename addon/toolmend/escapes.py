r"""Backslashes that a model wrote into a string as characters, as in `"\d+"` or `"C:\Users"`.

A backslash that starts no escape can only be itself. It also casts doubt on its neighbours, because
`\n` in `C:\Users\new` is no newline. So, in a string that has one:

1. Every backslash of a drive-letter path that has one is itself.
2. Elsewhere, an escape such as `\n` has two readings if a word follows it and only the characters of a
   path part it from such a backslash, as in `src\lib\new`. So do `\b` and `\f` anywhere, which a regular
   expression has far more often than a backspace or a form feed. The string is then not read at all.
"""

import re

_HEX = "[0-9a-fA-F]"
_BACKSLASH = re.compile(r"\\(.)", re.DOTALL)
_IN_PATH = r"""\\[^"']"""
# A path may hold spaces only if it is the whole string. In a command or a sentence, it ends at the first.
_DRIVE_PATH = re.compile(
    rf"""\A[A-Za-z]:(?=\\)(?:[^\\"<>|:\n]|{_IN_PATH})*+\Z|\b[A-Za-z]:(?=\\)(?:[^\\"'<>|:;&\s]|{_IN_PATH})*+"""
)
_PATH_LIKE = re.compile(rf"(?:[\w .:$~-]|{_IN_PATH})++")
_PAIR = re.compile(r"\\\\")
_CONTROL_BEFORE_WORD = re.compile(r"\\[nrt]\w")
_RARE_CONTROL = re.compile(r"\\[bf]")
_RAW_PATH_START = re.compile(r"(?:[A-Za-z](?::(?:\\(?:[^\\].*)?)?)?)?", re.DOTALL)


class Escapes:
    """The escapes of one language. Each method takes the text between a string's quotes."""

    def __init__(self, known: str) -> None:
        self._escape = re.compile(rf"\\(?:{known})|(\\)")

    def has_unknown(self, body: str) -> bool:
        return any(self._escape.findall(body))

    def respell(self, body: str) -> str:
        """Double the backslashes that are characters. Raises ValueError if one has two readings."""
        if not self.has_unknown(body):
            return body
        body = _DRIVE_PATH.sub(self._respell_path, body)
        doubtful = _RARE_CONTROL.search(_PAIR.sub("", body)) or any(map(self._is_mixed, _PATH_LIKE.findall(body)))
        if doubtful:
            raise ValueError("a backslash can be read in two ways")
        return self._escape.sub(lambda match: r"\\" if match[1] else match[0], body)

    def _respell_path(self, path: re.Match[str]) -> str:
        if not self.has_unknown(path[0]):
            return path[0]
        return _BACKSLASH.sub(lambda pair: pair[0] if pair[1] == "\\" else "\\" + pair[0], path[0])

    def _is_mixed(self, stretch: str) -> bool:
        is_path = self.has_unknown(stretch) or ":\\\\" in stretch
        return is_path and _CONTROL_BEFORE_WORD.search(_PAIR.sub("/", stretch)) is not None


JSON = Escapes(rf"""["\\/bfnrt]|u{_HEX}{{4}}""")
# Python also has `\a`, `\v` and octal escapes. `repr` never writes them, and a path or a `sed` script often does.
PYTHON = Escapes(rf"""["'\\bfnrt]|x{_HEX}{{2}}|u{_HEX}{{4}}|U{_HEX}{{8}}""")


def may_be_raw_path(start: str) -> bool:
    r"""Whether a string that starts so may yet turn out to be a path such as `C:\new\Users`. Four characters tell."""
    return _RAW_PATH_START.fullmatch(start) is not None
