"""A YAML file as plain values that remember their lines, with `${NAME}` taken from the environment.

Every scalar stays text until the settings say what it should be, so a class called `no` or a
password like `007` is never mistaken for something else.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote

import yaml
from pydantic import BaseModel, ValidationError

from foveate.stream.protocols import InputError

Keys: TypeAlias = tuple[str | int, ...]
Parsed = TypeVar("Parsed", bound=BaseModel)

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
"""Aliases count each time that they are used."""
MAX_DEPTH = 20

_VARIABLE = re.compile(r"\$\$|\$\{(\w+)\}")
_LOGIN = re.compile(r"\w+://[^/]*@")


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Keys, int] = {}
        self._budget = MAX_VALUES
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise InputError(f"{path}: is larger than the limit of {MAX_BYTES} bytes")
            root = yaml.compose(content, yaml.SafeLoader)
            self.value = None if root is None else self._read(root, ())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            # Not the whole message, which quotes the line, and with it perhaps a password.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"{path}:{line}: not valid YAML: {error.problem}") from None
        except yaml.YAMLError:
            raise InputError(f"{path}: not text in UTF-8 or UTF-16") from None
        except RecursionError:
            raise InputError(f"{path}: is nested more than {MAX_DEPTH} deep") from None

    def parse(self, kind: type[Parsed], value: object) -> Parsed:
        """Check `value`, which is the file's or made from it. Paths are relative to the file."""
        try:
            return kind.model_validate(value, context={"folder": self.path.absolute().parent})
        except ValidationError as invalid:
            error = invalid.errors(include_input=False)[0]
            keys = [key for key in error["loc"] if "[" not in str(key)]
            keys += [error["ctx"]["key"]] if error["type"] == "key" else []
            raise self.error(keys, error["msg"].removeprefix("Value error, ")) from None

    def error(self, keys: Sequence[str | int], problem: object) -> InputError:
        """Names the key and its line, or the line of the nearest key above it that is written."""
        written: Keys = ()
        for key in keys:
            written = (*written, key) if (*written, key) in self._lines else written
        where = f" {'.'.join(map(str, keys))}:" if keys else ""
        return InputError(f"{self.path}:{self._lines.get(written, 1)}:{where} {problem}")

    def _read(self, node: yaml.Node, keys: Keys) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        self._budget -= 1
        if self._budget < 0 or len(keys) > MAX_DEPTH:
            raise self.error(keys[:2], f"over {MAX_VALUES} values, or {MAX_DEPTH} levels deep")
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*keys, index)) for index, item in enumerate(node.value)]
        return None if node.tag.endswith(":null") else self._expand(node.value, keys)

    def _read_mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(keys, "has a key that is not text")
            self._lines[*keys, key.value] = key.start_mark.line + 1
            if key.value in own:
                raise self.error((*keys, key.value), "is given twice")
            value = self._read(item, (*keys, key.value))
            if key.tag.endswith(":merge") and isinstance(value, dict):
                inherited |= value
            else:
                own[key.value] = value
        return inherited | own

    def _expand(self, text: str, keys: Keys) -> str:
        login = _LOGIN.match(text)

        def value(found: re.Match[str]) -> str:
            if found[1] is None:
                return "$"
            if found[1] not in os.environ:
                raise self.error(keys, f"the environment variable {found[1]} is not set")
            secret = os.environ[found[1]]
            return quote(secret, safe="") if login and found.end() < login.end() else secret

        return _VARIABLE.sub(value, text)
