"""Which of a raster's bands a model is given, and in what order."""

import re
from collections.abc import Sequence

from foveate.operators.imagery import Viewing
from foveate.stream.protocols import InputError

COLOURS = ("red", "green", "blue")
_SPELLINGS = {"r": "red", "g": "green", "b": "blue", "nearinfrared": "nir", "nearir": "nir"}
_MEANINGLESS = re.compile(r"undefined|gr[ae]y|alpha|palette|(band|layer)?\d*")


def band_name(written: str | None) -> str:
    """One spelling for each band, and empty text for a name that says nothing."""
    bare = re.sub(r"[\W_]+", "", written or "").casefold()
    return "" if _MEANINGLESS.fullmatch(bare) else _SPELLINGS.get(bare, bare)


def choose_bands(
    source: object, names: Sequence[str], alpha: int | None, viewing: Viewing
) -> list[int]:
    """Indices from 0: the user's choice, else the model's bands by name, else colours first."""
    if viewing.bands:
        return [_find(source, names, wanted) for wanted in viewing.bands]
    first = [names.index(name) for name in COLOURS] if set(COLOURS) <= set(names) else []
    usual = first + [band for band in range(len(names)) if band not in (*first, alpha)]
    wanted = viewing.imagery.bands if viewing.imagery else ()
    if not wanted or viewing.imagery is None:
        return usual
    if all(name and name in names for name in wanted):
        return [names.index(name) for name in wanted]
    if viewing.imagery.picked and viewing.imagery.stored == len(names):
        return [number - 1 for number in viewing.imagery.picked]
    if len(usual) != len(wanted):
        if set(wanted) <= {"", *COLOURS} and len(wanted) in (1, len(COLOURS)):
            return usual  # Grey and colour stand in for each other.
        raise InputError(
            f"{source}: has {len(usual)} bands, but the model needs {len(wanted)}"
            + ("; choose them with --bands" if len(usual) > len(wanted) else "")
        )
    return _paired(source, names, usual, wanted)


def _paired(
    source: object, names: Sequence[str], usual: list[int], wanted: Sequence[str]
) -> list[int]:
    """Bands of the same name go together, and the rest in order unless their names disagree."""
    spare = [band for band in usual if not (names[band] and names[band] in wanted)]
    chosen = []
    for name in wanted:
        band = names.index(name) if name and name in names else spare.pop(0)
        if name and names[band] not in ("", name):
            raise InputError(
                f"{source}: has no {name} band, which the model needs; "
                "if it goes by another name, give the order with --bands"
            )
        chosen.append(band)
    return chosen


def _find(source: object, names: Sequence[str], wanted: str) -> int:
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    if (name := band_name(wanted)) and name in names:
        return names.index(name)
    known = ", ".join(f"{number} {name}".strip() for number, name in enumerate(names, 1))
    raise InputError(f"{source}: has no band {wanted!r}; its bands are {known}")
