"""Which names are those of secrets, going by their words."""

import re
from enum import Enum, auto
from functools import lru_cache
from urllib.parse import unquote_plus

LONGEST_NAME = 128

STEMS = (
    "p(?:ass|w|in(?!g)|sk)|s(?:e(?:cret|ss)|rf)|c(?:ookie|redential)|otp|jwt|key|token|auth|bearer"
)
"""Every secret's name matches this somewhere, except in a query."""


class Secrecy(Enum):
    CERTAIN = auto()
    LIKELY = auto()
    """A game may mean something else by it: a `token` may be a piece, and a `pass` a move."""


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Last words that leave a name's meaning as it was, as in `token_value`.
_FORMS = re.compile(
    r"(?: (?:confirm|confirmation|again|repeat|new|old|hash|value|data|string|str|text|bytes"
    r"|raw|plain|hex|b|bin|base|pem|header|v))+$"
)
_PASSWORD = re.compile("pass(?:word|wd|phrase|code)")
_ABOUT_A_PASSWORD = re.compile(
    r"\b(?:length|len|required|protected|policy|strength|error|attempts|url|at)$"
)
_PURPOSE = (
    "api|access|refresh|secret|private|priv|session|auth|login|client|app|license|licence|master"
    "|shared|signing|encryption|aes|hmac|ssh|stream|subscription|account|consumer|security"
)
_CERTAIN = re.compile(
    rf"(?:(?:{_PURPOSE}) ?(?:key|token)s?|(?:id|srf|bearer) ?tokens?|secret|cookie|jwt|pwd"
    r"|authori[sz]ation|(?<!allow )credentials?|(?:auth|session) ?ticket"
    r"|(?:auth|authori[sz]ation) ?code|\b(?:o?auth|authentication|pw|psk|t?otp|[cx]srf)|^bearer)$"
)
_LIKELY = re.compile(
    r"(?:tokens?|secrets|cookies|sess(?:ion)? ?id|^x session|\bpin(?: ?code)?"
    r"|(?<!battle )(?<!season )(?:\b|user|admin|new|old|db)pass)$"
)
_IN_QUERY = frozenset(("key", "sig", "signature", "session"))
_KEY = re.compile(r"\bkeys?$")
_PUBLIC = re.compile(r"\bpub(?:lic)?\b")


def names_key_material(name: str) -> bool:
    """Whether bytes of this name are a secret key. Text or a number may be a map's key."""
    words = _words_in(name)
    return bool(_KEY.search(_FORMS.sub("", words))) and not _PUBLIC.search(words)


def _words_in(name: str) -> str:
    return " ".join(_WORD.findall(unquote_plus(name))).lower()


def secrecy_of(name: str, in_query: bool = False) -> Secrecy | None:
    return _secrecy_of(name[-LONGEST_NAME:], in_query)


@lru_cache(maxsize=4096)  # a game uses the same few names over and over
def _secrecy_of(name: str, in_query: bool) -> Secrecy | None:
    words = _words_in(name)
    if _PASSWORD.search(words.replace(" ", "")):
        return None if _ABOUT_A_PASSWORD.search(words) else Secrecy.CERTAIN
    words = _FORMS.sub("", words)
    if _CERTAIN.search(words) or (in_query and words.removeprefix("x amz ") in _IN_QUERY):
        return Secrecy.CERTAIN
    return Secrecy.LIKELY if _LIKELY.search(words) else None


# What a game might keep under a LIKELY name: a piece, a count, a colour.
_TRIVIAL = re.compile(r".?|-?\d{1,3}|true|false|null")
_PLAIN_WORD = re.compile(r".{0,3}|(?=.{,16}$)[A-Za-z][a-z]+(?:[A-Z_:-][a-z]{2,})*")
SECRET_MEMBERS = ("value", "access", "refresh")
"""The members to mask in an object under a LIKELY name, which may be a game's piece."""


def is_trivial(text: str) -> bool:
    """Whether a value is too small to be a token."""
    return bool(_TRIVIAL.fullmatch(text))


def is_plain_word(text: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(text))


def is_piece(name: str, value: str) -> bool:
    """Whether a value under a secret's name is more likely a game's, as the token `red` is."""
    if secrecy_of(name) is not Secrecy.LIKELY:
        return False
    may_be_a_password = "pass" in name.lower()  # which, unlike a token, is often a plain word
    return is_trivial(value) or (is_plain_word(value) and not may_be_a_password)
