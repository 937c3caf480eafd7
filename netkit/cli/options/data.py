"""Options whose value is JSON, which @FILE reads from a file and @- from standard input."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import click

from netkit.cli.options import headings
from netkit.errors import UsageError
from netkit.files import read_bytes
from netkit.message import Fields
from netkit.wire.parsing import MAX_MESSAGE
from netkit.wire.text import compact, without_repeats

_NOT_SPACE = re.compile(r"\S")


def json_values(option: str, text: str) -> list[Any]:
    """The JSON values in an option, which may follow one another."""
    source: str | bytes = text
    if text == "@-":
        source = sys.stdin.buffer.read(MAX_MESSAGE + 1)
        if len(source) > MAX_MESSAGE:
            raise UsageError(f"{option} is over the limit of {MAX_MESSAGE:,} bytes")
    elif text.startswith("@"):
        source = read_bytes(Path(text[1:]), MAX_MESSAGE)
    decoder, values = json.JSONDecoder(object_pairs_hook=without_repeats), list[Any]()
    try:
        text = source if isinstance(source, str) else source.decode(json.detect_encoding(source))
        position = 0
        while (start := _NOT_SPACE.search(text, position)) or not values:
            value, position = decoder.raw_decode(text, start.start() if start else position)
            values.append(value)
        compact(values).encode()
    except UnicodeEncodeError:
        raise UsageError(f"{option} has half of a character, or text that is not UTF-8") from None
    except (ValueError, RecursionError) as error:
        is_mangled = sys.platform == "win32" and isinstance(source, str) and '"' not in source
        advice = f'; if the shell took its quotes, use {option} "@FILE"' if is_mangled else ""
        raise UsageError(f"{option} is not valid JSON: {error}{advice}") from None
    return values


def _login_fields(_context: click.Context, _option: object, text: str | None) -> Fields | None:
    match None if text is None else json_values("--login", text):
        case None:
            return None
        case [dict(fields)]:
            return fields
    raise UsageError("""--login must be a JSON object, such as '{"username": "Ann"}'""")


login = headings.option(
    headings.SCHEMA,
    "--login",
    metavar="JSON",
    callback=_login_fields,
    help="Fields to change in a profile's login; @FILE reads them from a file.",
)
