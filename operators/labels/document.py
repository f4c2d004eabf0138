"""A label file, parsed at most once and within limits."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

import yaml
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from pydantic import BeforeValidator, TypeAdapter, ValidationError

from foveate.stream.protocols import InputError

MAX_BYTES = 1 << 30
"""Twice the labels of COCO's whole training set."""
MAX_YAML_BYTES = 1 << 20
MAX_DEPTH = 64

Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
"""A class's name in JSON, which may be written as a number."""
Schema = TypeVar("Schema")


@dataclass(frozen=True)
class Document:
    path: Path

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def text(self) -> str:
        self._check_size()
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path}: not UTF-8 text; save it as UTF-8") from error

    @cached_property
    def lines(self) -> list[tuple[str, str]]:
        """Each line that is not blank, after its place for messages."""
        numbered = enumerate(map(str.strip, self.text.splitlines()), 1)
        return [(f"{self.path}, line {number}", line) for number, line in numbered if line]

    @cached_property
    def first_line(self) -> str:
        return self.text.lstrip().partition("\n")[0].strip()

    @cached_property
    def names(self) -> dict[int, str]:
        """A class list: one name a line, numbered from 0."""
        return dict(enumerate(line for _, line in self.lines))

    @cached_property
    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except RecursionError as error:
            raise InputError(f"{self.path}: nested too deeply") from error
        except ValueError as error:
            raise InputError(f"{self.path}: not valid JSON: {error}") from error

    @cached_property
    def xml(self) -> Element:
        """The root, with namespaces dropped from every tag."""
        self._check_size()
        depth = 0
        try:
            with self.path.open("rb") as file:
                for event, element in iterparse(file, ("start", "end")):
                    element.tag = element.tag.rpartition("}")[2]
                    depth += 1 if event == "start" else -1
                    if depth > MAX_DEPTH:
                        raise InputError(f"{self.path}: nested more than {MAX_DEPTH} deep")
        except DefusedXmlException as error:
            raise InputError(f"{self.path}: XML entities are not allowed") from error
        except (ParseError, LookupError, ValueError) as error:
            raise InputError(f"{self.path}: not valid XML: {error}") from error
        root: Element = element
        return root

    @cached_property
    def yaml(self) -> Any:
        """Every value stays text, so that a class called `no` or `010` keeps its name."""
        self._check_size(MAX_YAML_BYTES)
        try:
            return yaml.load(self.text, yaml.BaseLoader)
        except RecursionError as error:
            raise InputError(f"{self.path}: nested too deeply") from error
        except yaml.YAMLError as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self.path}: not valid YAML: {cause}") from error

    def has_key(self, key: str) -> bool:
        content = self.json if self.suffix == ".json" else self.yaml
        return isinstance(content, dict) and key in content

    def validated(self, schema: type[Schema], content: object) -> Schema:
        try:
            return TypeAdapter(schema).validate_python(content)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "top level"
            raise InputError(f"{self.path}, {place}: {first['msg']}") from error

    def _check_size(self, limit: int = MAX_BYTES) -> None:
        if self.path.stat().st_size > limit:
            raise InputError(f"{self.path}: larger than the limit of {limit >> 20} MiB")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report a failure of the file system as a fault in the labels at `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot read {error.filename}: {error.strerror}") from error


def child_text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
