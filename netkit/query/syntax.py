"""Parsing a filter: a Python expression, but for some names that Python would not allow."""

import ast
import keyword
import re
import warnings

from netkit.errors import UsageError
from netkit.query.paths import EXTENSION

MAX_LENGTH = 4000
ALLOWED = "use fields, values, comparisons, in, len(), and, or, not"

_OWN_WORDS = {"and", "or", "not", "in", "is", "True", "False", "None"}
_TEXT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
# Texts, and the opening of a list after `in`, are matched only to be passed over.
_TOKEN = re.compile(rf"{_TEXT}|(?<![\w.])in\s*\[|(?P<dot>\.)?(?P<name>{EXTENSION}|\w+)")


def parse_filter(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise UsageError(f"it is over the limit of {MAX_LENGTH:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parse(" ".join(text.strip().splitlines()))
    except (SyntaxError, ValueError, MemoryError) as error:
        unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", text)
        for mistake, hint in (
            (r"&&|\|\||!(?!=)", "write and, or, not"),
            (r"(?<![=!<>])=(?!=)", "compare with =="),
            (r"\d\.\d+\.\d|[“”‘’]", "put addresses and other text in plain quotes"),  # noqa: RUF001
        ):
            if re.search(mistake, unquoted):
                raise UsageError(hint) from None
        raise UsageError(f"{getattr(error, 'msg', 'it cannot be read')}; {ALLOWED}") from None


def _parse(text: str) -> ast.expr:
    """Keywords and extensions go through Python's parser under stand-in names."""
    names: dict[str, str] = {}

    def replace(token: re.Match[str]) -> str:
        dot, name = token["dot"] or "", token["name"] or ""
        is_keyword = keyword.iskeyword(name) and (dot or name not in _OWN_WORDS)
        if not is_keyword and not name.startswith("["):
            return token[0]
        names[stand_in := f"_netkit_name_{len(names)}"] = name
        return dot + stand_in

    tree = ast.parse(_TOKEN.sub(replace, text), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.Attribute):
            node.attr = names.get(node.attr, node.attr)
    return tree
