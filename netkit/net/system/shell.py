"""Commands for the user to copy into a shell."""

import re
import shlex
import sys
from collections.abc import Iterable

_BARE = re.compile(r"[\w./\\:=+-]+")
# Between double quotes, PowerShell reads $, ` and any double quote, and cmd reads %.
_QUOTABLE = re.compile('[^$`%"\u201c-\u201e]+(?<!\\\\)')


def command_line(words: Iterable[str]) -> str:
    """Join words for this system's shell. On Windows that is PowerShell, and cmd if it can be."""
    return " ".join(map(_windows_word, words)) if sys.platform == "win32" else shlex.join(words)


def powershell_quoted(text: str) -> str:
    # PowerShell takes curly quotes for straight ones.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"


def _windows_word(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    return f'"{word}"' if _QUOTABLE.fullmatch(word) else powershell_quoted(word)
