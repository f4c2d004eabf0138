"""Shared memory for items: a slot is a mapped file that holds one item's arrays at a time."""

import errno
import io
import math
import mmap
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import DTypeLike, NDArray

from foveate.stream import scratch
from foveate.stream.faults import LaneLostError, NoRoomError

SHARED_MEMORY = Path("/dev/shm")
ALIGNMENT = 64
HEADER = ALIGNMENT
"""Bytes at the start of a slot, of which the first eight hold its generation."""
LARGE_ARRAY = 4096
"""Bytes from which an array goes into the slot, and not into the message."""
GROWTH = 1.25

_Location: TypeAlias = tuple[int, tuple[int, ...], tuple[int, ...] | None, DTypeLike]
"""An array's offset, shape, strides and type."""


def _root(on_disk: bool) -> Path:
    in_memory = not on_disk and os.access(SHARED_MEMORY, os.W_OK)
    return SHARED_MEMORY if in_memory else Path(tempfile.gettempdir())


def _roots() -> set[Path]:
    return {_root(on_disk=False), _root(on_disk=True)}


class Lease(NamedTuple):
    """The right to use a slot for one item."""

    directory: str
    number: int
    on_disk: bool = False
    generation: int = 0

    @property
    def path(self) -> Path:
        return _root(self.on_disk) / self.directory / str(self.number)


class Ticket(NamedTuple):
    """An item between two stages: a small message that points into the first `used` bytes."""

    lease: Lease
    used: int
    message: bytes


class _Mapping(NamedTuple):
    memory: NDArray[np.uint8]
    address: int


class Slot:
    """One process's view of a slot. Arrays are laid end to end, and the next item starts over."""

    def __init__(self, lease: Lease, create: bool) -> None:
        self.path = lease.path
        self._lease = lease
        self._used = HEADER
        # Arrays handed out before the slot grew point into the earlier mappings.
        self._mappings = [self._map(mmap.PAGESIZE, os.O_CREAT if create else 0)]

    def begin(self, lease: Lease) -> None:
        """Empty the slot for a new item."""
        self._enter(lease, HEADER)
        self._generation[0] = lease.generation

    def resume(self, ticket: Ticket) -> None:
        """Go on from where the ticket was written, forgetting whatever was allocated since."""
        if self._generation[0] != ticket.lease.generation:
            raise LaneLostError(f"{self.path} now holds another item")
        self._enter(ticket.lease, ticket.used)

    def copy(self, other: "Slot") -> None:
        """Fill this empty slot with another's contents, so that its messages hold here too."""
        contents = other._memory[HEADER : other._used]
        self.allocate(contents.shape, np.uint8)[:] = contents

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike, /) -> NDArray[Any]:
        kind = np.dtype(dtype)
        if kind.hasobject or min(shape, default=0) < 0:
            raise ValueError(f"shared memory cannot hold an array of {kind} with shape {shape}")
        start = -(-self._used // ALIGNMENT) * ALIGNMENT
        self._extend(start + math.prod(map(int, shape)) * kind.itemsize)
        return np.ndarray(shape, kind, self._memory, start)

    def pack(self, item: Any) -> Ticket:
        message = io.BytesIO()
        _Packer(message, self).dump(item)
        return Ticket(self._lease, self._used, message.getvalue())

    def unpack(self, message: bytes) -> Any:
        return _Unpacker(io.BytesIO(message), self).load()

    def locate(self, array: NDArray[Any]) -> _Location | None:
        """Where the array lies, if it is in this slot."""
        address = _address(array)
        for mapping in self._mappings:
            if 0 <= (offset := address - mapping.address) < len(mapping.memory):
                kind = array.dtype.str if array.dtype.isbuiltin else array.dtype
                return (
                    offset,
                    array.shape,
                    None if array.flags.c_contiguous else array.strides,
                    kind,
                )
        return None

    def view(self, location: _Location) -> NDArray[Any]:
        offset, shape, strides, dtype = location
        array: NDArray[Any] = np.ndarray(shape, dtype, self._memory, offset, strides)
        array.flags.writeable = False
        return array

    @property
    def _memory(self) -> NDArray[np.uint8]:
        return self._mappings[-1].memory

    @property
    def _generation(self) -> NDArray[np.int64]:
        return self._memory[:8].view(np.int64)

    def _enter(self, lease: Lease, used: int) -> None:
        self._lease = lease
        self._extend(used, spare=1)
        del self._mappings[:-1]

    def _extend(self, used: int, spare: float = GROWTH) -> None:
        if used > len(self._memory):
            self._mappings.append(self._map(max(used, int(spare * len(self._memory)))))
        self._used = used

    def _map(self, size: int, flags: int = 0) -> _Mapping:
        try:
            descriptor = os.open(self.path, os.O_RDWR | flags, 0o600)
            try:
                # Touching a page that the file system cannot supply would be a SIGBUS.
                os.posix_fallocate(descriptor, 0, size)
                memory = np.frombuffer(mmap.mmap(descriptor, 0), np.uint8)
            finally:
                os.close(descriptor)
        except FileNotFoundError:
            raise LaneLostError(f"{self.path} is gone") from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise NoRoomError(
                    f"{self.path.parents[1]} has no room for {size:,} bytes"
                ) from None
            raise
        return _Mapping(memory, _address(memory))


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, slot: Slot) -> None:
        super().__init__(file)
        self._slot = slot
        # Each original is kept beside its copy, so that its id cannot be given to another array.
        self._copies: dict[int, tuple[NDArray[Any], NDArray[Any]]] = {}

    def persistent_id(self, value: Any) -> _Location | None:
        if type(value) is not np.ndarray or value.dtype.hasobject or value.size == 0:
            return None
        location = self._slot.locate(value)
        if location is not None or value.nbytes < LARGE_ARRAY:
            return location
        if id(value) not in self._copies:
            copy = self._slot.allocate(value.shape, value.dtype)
            np.copyto(copy, value)
            self._copies[id(value)] = value, copy
        return self._slot.locate(self._copies[id(value)][1])


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, slot: Slot) -> None:
        super().__init__(file)
        self._slot = slot

    def persistent_load(self, location: _Location) -> NDArray[Any]:
        return self._slot.view(location)


class Slots:
    """The slots of one lane that one host has mapped."""

    def __init__(self, directory: str) -> None:
        for root in _roots():
            scratch.reclaim(root)
        self._claims = [scratch.Claim(root / directory) for root in _roots()]
        self._mapped: dict[int, Slot] = {}

    def begin(self, lease: Lease) -> Slot:
        slot = self._slot(lease, create=True)
        slot.begin(lease)
        return slot

    def resume(self, ticket: Ticket) -> Slot:
        slot = self._slot(ticket.lease, create=False)
        slot.resume(ticket)
        return slot

    def prune(self) -> None:
        """Unmap the slots that were discarded, whose memory is not freed until everyone has."""
        self._mapped = {n: slot for n, slot in self._mapped.items() if slot.path.exists()}

    def close(self) -> None:
        self._mapped.clear()
        for claim in self._claims:
            claim.release()

    def _slot(self, lease: Lease, create: bool) -> Slot:
        if lease.number not in self._mapped:
            self.prune()
            self._mapped[lease.number] = Slot(lease, create)
        return self._mapped[lease.number]


def discard(leases: Iterable[Lease]) -> None:
    for lease in leases:
        lease.path.unlink(missing_ok=True)


def discard_directory(directory: str) -> None:
    for root in _roots():
        shutil.rmtree(root / directory, ignore_errors=True)
        scratch.reclaim(root)
