"""Reading the YAML of `netkit run`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import ConstructorError, RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError

from netkit.errors import UsageError, unknown_name
from netkit.files import paste_hint, read_text
from netkit.tools.run.scalars import Scalar, resolved

MAX_SCRIPT_SIZE = 2**20
MAX_VALUES = 100_000
"""The limit after aliases are expanded. A long text counts as several."""
MAX_DEPTH = 100

_CHARACTERS_PER_VALUE = 100
_OPTIONS_BY_ACTION = {
    "send": ("fields", "route", "peer"),
    "send_hex": ("peer",),
    "expect": ("where", "within", "save", "peer"),
    "expect_no": ("where", "for", "peer"),
    "join": ("save", "peer"),
    "leave": ("peer",),
    "wait": (),
    "repeat": ("steps",),
}
_TEST_KEYS = ("name", "vars", "steps", "format")
_FORMAT = 1


@dataclass(frozen=True)
class ScriptStep:
    place: str
    action: str
    argument: Any
    options: dict[str, Any]
    steps: tuple["ScriptStep", ...] = ()


@dataclass(frozen=True)
class Test:
    name: str
    place: str
    variables: dict[str, Any]
    steps: tuple[ScriptStep, ...]


def all_steps(parent: Test | ScriptStep) -> list[ScriptStep]:
    """List the steps in order, with those inside each repeat."""
    return [each for step in parent.steps for each in (step, *all_steps(step))]


def read_tests(path: str) -> list[Test]:
    """Return a test for each YAML document. A folder stands for the scripts in it."""
    if Path(path).is_dir():
        scripts = sorted(p for p in Path(path).iterdir() if p.suffix.lower() in (".yaml", ".yml"))
        return [test for script in scripts for test in read_tests(str(script))]
    parser = _ScriptParser(path)
    try:
        return [parser.test(document) for document in _documents(path) if document is not None]
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} has a \\u escape that is half of a character") from None


class _Constructor(RoundTripConstructor):
    """Keeps what was typed. A date is text, since no message has a field for one."""

    def construct_number(self, node: Any) -> Scalar | str:
        construct = RoundTripConstructor.yaml_constructors[node.tag]
        try:
            value = construct(self, node)
        except ValueError:  # as with `0x_`, which only looks like a number
            return str(node.value)
        kind = bool if node.tag.endswith("bool") else float if isinstance(value, float) else int
        return Scalar(kind(value), node.value)

    def check_mapping_key(
        self, node: Any, key_node: Any, mapping: Any, key: Any, value: Any
    ) -> bool:
        """The library's own complaint quotes both values, which may be secrets."""
        if key in mapping:
            raise ConstructorError(None, None, f'found duplicate key "{key}"', key_node.start_mark)
        return True


for _tag in ("int", "float", "bool"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.construct_number)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_scalar)


def _documents(path: str) -> list[Any]:
    text = read_text(Path(path), MAX_SCRIPT_SIZE)
    try:
        _measure(text, path)
        yaml = YAML()
        yaml.Constructor = _Constructor
        return list(yaml.load_all(text))
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{path}:{line}: {error.problem}{paste_hint(text, line)}") from None
    except (UsageError, RecursionError):
        raise
    except Exception as error:  # a tag on the wrong kind of value fails in many ways
        reason = str(error).partition("\n")[0]
        raise UsageError(f"{path} is not valid YAML: {reason}") from None


def _measure(text: str, path: str) -> None:
    """Check the limits before anything is built: a few aliases can stand for billions of values."""
    total = 0
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in YAML().parse(text):
        if isinstance(event, events.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, events.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            total += sizes[event.anchor]
        elif isinstance(event, events.CollectionStartEvent):
            unclosed.append((event.anchor, total))
            total += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = total - before
        if total > MAX_VALUES:
            raise UsageError(f"{path} is over the limit of {MAX_VALUES:,} values")
        if len(unclosed) > MAX_DEPTH:
            raise UsageError(f"{path} is nested too deeply")


class _ScriptParser:
    def __init__(self, path: str) -> None:
        self._path = path

    def test(self, document: Any) -> Test:
        place = self._place(document)
        if not isinstance(document, dict):
            raise UsageError(f"{place}: a script is a mapping with a name and steps")
        if resolved(document.get("format", _FORMAT)) != _FORMAT:
            raise UsageError(
                f"{place}: format is {document['format']}, and this netkit reads format {_FORMAT}"
            )
        self._check_keys(document, _TEST_KEYS)
        variables = _plain(document.get("vars") or {})
        if not isinstance(variables, dict):
            raise UsageError(f"{place}: vars must be a mapping")
        name = str(_plain(document.get("name")) or Path(self._path).stem)
        return Test(name, place, variables, self._steps(document))

    def _steps(self, parent: Any) -> tuple[ScriptStep, ...]:
        steps = parent.get("steps")
        if not isinstance(steps, list) or not steps:
            raise UsageError(f"{self._place(parent)}: steps must be a list, with at least one step")
        return tuple(
            self._step(step, self._place(steps, index)) for index, step in enumerate(steps)
        )

    def _step(self, step: Any, place: str) -> ScriptStep:
        step = {step: None} if step in ("join", "leave") else step
        if not isinstance(step, dict) or not step:
            raise UsageError(f"{place}: a step is a mapping, such as send: ping")
        actions = [key for key in step if key in _OPTIONS_BY_ACTION]
        if len(actions) > 1:
            raise UsageError(
                f"{place}: {' and '.join(actions)} need a step each; begin each with a dash"
            )
        if not actions:
            error = unknown_name("step", str(next(iter(step))), _OPTIONS_BY_ACTION)
            raise UsageError(f"{place}: {error}")
        (action,) = actions
        self._check_keys(step, (action, *_OPTIONS_BY_ACTION[action]))
        for key, value in step.items():
            if value is None and key not in ("join", "leave"):
                raise UsageError(f"{self._place(step, key)}: {key} needs a value")
        options = {key: _plain(step[key]) for key in step if key not in (action, "steps")}
        argument = _plain(step[action])
        steps = self._steps(step) if action == "repeat" else ()
        return ScriptStep(place, action, argument, options, steps)

    def _check_keys(self, mapping: Any, allowed: tuple[str, ...]) -> None:
        for key in mapping:
            if key not in allowed:
                error = unknown_name("key", str(key), allowed)
                raise UsageError(f"{self._place(mapping, key)}: {error}")

    def _place(self, node: Any, key: Any = None) -> str:
        marks = getattr(node, "lc", None)
        line = 0 if marks is None else (marks.data or {}).get(key, [marks.line])[0]
        return f"{self._path}:{line + 1}"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {_plain(str(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if value is None or isinstance(value, Scalar):
        return value
    # JSON, which is YAML too, may write an emoji as a pair of escapes.
    return str(value).encode("utf-16", "surrogatepass").decode("utf-16")
