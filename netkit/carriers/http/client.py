"""An HTTP client."""

from urllib.parse import urlencode

from netkit.carriers.arguments import (
    FORM,
    JSON,
    by_position,
    check_fields,
    encoded,
    hex_field,
    parse_headers,
    typed_value,
)
from netkit.carriers.client import CarrierSession, carriers_refusal
from netkit.carriers.route import merged, path_in
from netkit.core.commands import Command, HttpRequest
from netkit.core.session import SendOptions
from netkit.core.steps import Steps
from netkit.errors import UsageError
from netkit.message import Fields, Message
from netkit.wire.text import compact


class HttpSession(CarrierSession):
    templates = {"request": {"method": "GET", "path": "/", "headers": {}, "body": ""}}

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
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
        return self.call(_request(method, path, headers | given, body))

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        headers = parse_headers(options.settings.header)
        if options.type.lower() == "request":
            given = {"headers": headers, "method": options.settings.method or "GET"}
            return self.compose("request", given | by_position(options))
        if options.settings.method is not None:
            raise UsageError(f"{options.type} is the method already; leave out --method")
        fields: Fields = {"method": options.type, "headers": headers}
        arguments = list(options.arguments)
        if arguments and arguments[0].startswith("/"):
            fields["path"] = arguments.pop(0)
        if len(arguments) + (options.data is not None) > 1:
            raise UsageError(f"{options.type} takes [/PATH] and one body, as an argument or --data")
        if options.data is not None:
            fields["json"] = options.data
        elif arguments:
            fields["body"] = arguments[0]
            is_json = isinstance(typed_value(arguments[0]), dict | list)
            fields["headers"] = (JSON if is_json else FORM) | headers
        return self.compose("request", fields)

    def wrap(self, payload: bytes, route: Fields) -> Command:
        media = {"Content-Type": route.get("content_type", "application/octet-stream")}
        headers = merged({"headers": media}, route)["headers"]
        return _request(route.get("method", "POST").upper(), path_in(route), headers, payload)

    def ping(self, number: int) -> Command:
        return HttpRequest("GET", self.path or "/")

    def ping_on(self, route: Fields, number: int) -> Command:
        return HttpRequest("GET", path_in(route), route.get("headers", {}))

    def remark(self, answer: Message) -> str:
        return f"answers with {refusal}" if (refusal := carriers_refusal(answer)) else ""


def _request(method: str, path: str, headers: Fields, body: bytes) -> HttpRequest:
    if not path.startswith("/") or not method.replace("-", "").isalpha():
        raise UsageError(f"bad request '{method} {path}': write a method, and a path from /")
    return HttpRequest(method, path, headers, body)
