"""The schemas that the user gave to `learn`, and how a profile names them."""

import os
from dataclasses import replace
from pathlib import Path

from netkit.errors import UsageError
from netkit.profile.compiler import load_schema
from netkit.profile.config import Sources
from netkit.profile.proto_files import locate
from netkit.tools.learn.groups import LearntService
from netkit.tools.learn.matching import SchemaMatcher


class GivenSchemas:
    """One schema, or one for each `--proto` if they do not compile together."""

    def __init__(self, sources: Sources) -> None:
        try:
            schemas = [(sources, load_schema(sources))]
        except UsageError:
            if len(sources.protos) < 2:
                raise
            apart = [replace(sources, protos=[each]) for each in sources.protos]
            schemas = [(each, load_schema(each)) for each in apart]
        self._matchers = [(each, SchemaMatcher(schema)) for each, schema in schemas if schema]

    def fit(self, body: bytes) -> bool:
        return any(matcher.fits(body) for _, matcher in self._matchers)

    def typed(self, service: LearntService, folder: Path) -> LearntService:
        """The service with the types of the schema that fits it best, for a profile in `folder`."""
        tries = []
        for sources, matcher in self._matchers:
            keys = _keys_for(sources, folder)
            tries.append(replace(service, choices=[], schema_keys=keys, doubts=[*service.doubts]))
            matcher.match(tries[-1])
        return max(tries, key=lambda each: (each.count, -sum(bool(c.doubt) for c in each.choices)))


def _keys_for(sources: Sources, folder: Path) -> dict[str, object]:
    paths = {
        "proto": [locate(each, sources) for each in sources.protos],
        "proto_path": [Path(each) for each in sources.proto_paths],
        "descriptor_set": [locate(each, sources) for each in sources.descriptor_sets],
    }
    return {key: [_seen_from(folder, each) for each in paths[key]] for key in paths if paths[key]}


def _seen_from(folder: Path, path: Path) -> str:
    """A relative path, unless the two have only the root in common."""
    folder, path = folder.resolve(), path.resolve()
    is_near = folder.parts[:2] == path.parts[:2]
    return Path(os.path.relpath(path, folder) if is_near else path).as_posix()
