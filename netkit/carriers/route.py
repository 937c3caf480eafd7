"""A route: where on a carrier another protocol's payloads go, such as a path or a topic."""

from netkit.carriers.arguments import parse_headers
from netkit.errors import UsageError
from netkit.message import Fields


def merged(*routes: Fields) -> Fields:
    """A later route's key replaces an earlier one's. `headers` are merged one by one."""
    route = {key: value for each in routes for key, value in each.items()}
    if "headers" in route:
        pairs = (pair for each in routes for pair in each.get("headers", {}).items())
        route["headers"] = {str(name).title(): str(value) for name, value in pairs}
    return route


def route_of_options(given: Fields) -> Fields:
    """The route that a carrier's command-line options make."""
    route = {name: value for name, value in given.items() if name != "header"}
    return route | ({"headers": parse_headers(given["header"])} if "header" in given else {})


def route_of_target(path: str) -> Fields:
    """A bare `/` chooses no path, so that a target can give a query alone."""
    place, _, query = path.partition("?")
    return ({"path": place} if place.strip("/") else {}) | ({"query": query} if query else {})


def path_in(route: Fields) -> str:
    path: str = route.get("path", "/")
    if not path.startswith("/"):
        raise UsageError(f"bad path '{path}': write it from /")
    if "query" not in route:
        return path
    return f"{path}{'&' if '?' in path else '?'}{route['query']}"
