"""Files of arrays with a JSON description and a format version. Opening one never runs code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from foveate.operators.atomic import write_whole
from foveate.stream.protocols import InputError

Arrays: TypeAlias = dict[str, Any]
"""NumPy arrays by name."""


@dataclass(frozen=True)
class Archive:
    """One kind of safetensors file."""

    kind: str
    version: int

    @property
    def _key(self) -> str:
        return f"foveate.{self.kind}"

    def encode(self, description: dict[str, Any], arrays: Arrays) -> bytes:
        text = json.dumps({"format": self.version, **description})
        in_order = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return save(in_order, {self._key: text})

    def write(self, path: Path, description: dict[str, Any], arrays: Arrays) -> None:
        write_whole(path, self.encode(description, arrays))

    def recognises(self, path: Path) -> bool:
        try:
            with safe_open(path, "numpy") as file:
                return self._key in (file.metadata() or {})
        except (OSError, SafetensorError):
            return False

    @contextmanager
    def read(self, path: Path) -> Iterator[tuple[dict[str, Any], Arrays]]:
        """Whatever the block finds missing or malformed is reported as damage to the file."""
        try:
            path.open("rb").close()
            with safe_open(path, "numpy") as file:
                text = (file.metadata() or {}).get(self._key)
                if text is None:
                    raise InputError(f"{path}: not a Foveate {self.kind} file")
                description = json.loads(text)
                if description["format"] > self.version:
                    raise InputError(
                        f"{path}: has format {description['format']}, and this release reads up to "
                        f"{self.version}; upgrade Foveate"
                    )
                names = file.keys()
                yield description, {name: file.get_tensor(name) for name in names}
        except OSError as error:
            raise InputError(f"{path}: {error.strerror or error}") from error
        except SafetensorError as error:
            raise InputError(f"{path}: not a Foveate {self.kind} file, or cut short") from error
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: the {self.kind} file is damaged ({error})") from error
