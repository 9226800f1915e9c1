"""What a command answered."""

import json
import shlex
from dataclasses import dataclass
from functools import cache

from .provision import REPO

SCHEMAS = REPO / "docs/schema"
_ALIASES = {"backtrace": "stack"}


@dataclass(frozen=True)
class Result:
    """`status` is the shell command's exit status; the debuggers tell only `ok`."""

    command: str
    ok: bool
    output: str
    error: str
    status: int | None = None

    @property
    def text(self):
        """The output of a command that must have succeeded."""
        if not self.ok:
            raise AssertionError(f"`{self.command}` failed:\n{self.output}{self.error}")
        return self.output

    def json(self, check=True):
        """The output parsed, and validated if the command has a schema. `check=False` allows a failure."""
        document = json.loads(self.text if check else self.output)
        validate(self.command, document)
        return document


def validate(command, document):
    """Check a document against docs/schema/NAME.json, if there is one for the command line."""
    first, *rest = shlex.split(command)
    for name in ("-".join([first, *rest[:1]]), _ALIASES.get(first, first)):
        if "/" not in name and f"{name}.json" in _schemas():
            _validator(f"{name}.json").validate(document)
            return


@cache
def _schemas():
    return {path.name: json.loads(path.read_text(encoding="utf-8")) for path in SCHEMAS.glob("*.json")}


@cache
def _validator(name):
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    resources = [(uri, DRAFT202012.create_resource(schema)) for uri, schema in _schemas().items()]
    return Draft202012Validator(_schemas()[name], registry=Registry().with_resources(resources).crawl())
