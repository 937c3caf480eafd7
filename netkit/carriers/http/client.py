"""An HTTP client."""

from urllib.parse import urlencode

from netkit.carriers.player import (
    FORM,
    JSON,
    Errand,
    Ping,
    Player,
    by_position,
    check_fields,
    doing,
    encoded,
    hex_field,
    nothing,
    parse_headers,
    status_of,
    typed_value,
)
from netkit.core import commands
from netkit.errors import UsageError
from netkit.message import Fields, Message
from netkit.protocol import SendOptions
from netkit.wire.text import compact


class HttpSession(Player):
    templates = {"request": {"method": "GET", "path": "/", "headers": {}, "body": ""}}  # noqa: RUF012

    def compose(self, message_type: str, fields: Fields) -> Errand:
        self.known_type(message_type)
        kinds = {"method": str, "path": str, "headers": dict, "body": str, "body_hex": str}
        check_fields(fields, kinds | {"json": object, "form": dict})
        headers, body = {}, encoded(fields.get("body", "")) + hex_field(fields, "body_hex")
        if "json" in fields:
            headers, body = JSON, encoded(compact(fields["json"]))
        elif "form" in fields:
            headers, body = FORM, urlencode(fields["form"]).encode()
        given = {str(name).title(): str(value) for name, value in fields.get("headers", {}).items()}
        path, method = fields.get("path") or self.path or "/", fields.get("method", "GET").upper()
        if not path.startswith("/") or not method.replace("-", "").isalpha():
            raise UsageError(f"bad request '{method} {path}': write a method, and a path from /")
        return doing(commands.HttpRequest(method, path, headers | given, body))

    def errands(self, order: SendOptions) -> list[Errand]:
        headers = parse_headers(order.settings.header)
        if order.type.lower() == "request":
            return [self.compose("request", {"headers": headers} | by_position(order))]
        fields: Fields = {"method": order.type, "headers": headers}
        arguments = list(order.arguments)
        if arguments and arguments[0].startswith("/"):
            fields["path"] = arguments.pop(0)
        if len(arguments) + (order.data is not None) > 1:
            raise UsageError(f"{order.type} takes [/PATH] and one body, as an argument or --data")
        if order.data is not None:
            fields["json"] = order.data
        elif arguments:
            fields["body"] = arguments[0]
            is_json = isinstance(typed_value(arguments[0]), dict | list)
            fields["headers"] = (JSON if is_json else FORM) | headers
        return [self.compose("request", fields)]

    def ping(self) -> Ping:
        return Ping(nothing, lambda _: commands.HttpRequest("GET", self.path or "/"))

    def remark(self, answer: Message) -> str:
        return f"answers with status {status_of(answer)}" if status_of(answer) >= 400 else ""
