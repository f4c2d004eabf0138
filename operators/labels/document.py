"""A label file, parsed at most once and within limits."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from pydantic import TypeAdapter, ValidationError

from foveate.stream.protocols import InputError

MAX_BYTES = 1 << 30
"""Twice the labels of COCO's whole training set."""
MAX_DEPTH = 64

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

    def has_keys(self, *keys: str) -> bool:
        return isinstance(self.json, dict) and all(key in self.json for key in keys)

    def validated(self, schema: type[Schema], content: object) -> Schema:
        try:
            return TypeAdapter(schema).validate_python(content)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "top level"
            raise InputError(f"{self.path}, {place}: {first['msg']}") from error

    def _check_size(self) -> None:
        if self.path.stat().st_size > MAX_BYTES:
            raise InputError(f"{self.path}: a label file may hold at most {MAX_BYTES >> 20} MiB")


def child_text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
