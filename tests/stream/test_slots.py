import stat

import numpy as np
import pytest

from foveate.stream import scratch, slots
from foveate.stream.faults import LaneLostError
from foveate.stream.slots import ALIGNMENT, Lease, Slots


@pytest.fixture
def lease():
    lease = Lease(scratch.new_name(), number=0)
    yield lease
    slots.discard_directory(lease.directory)


def random_view(rng, array):
    steps = [slice(rng.integers(n), None, rng.choice([1, 2, -1, -3])) for n in array.shape]
    return array[tuple(steps)].transpose(rng.permutation(array.ndim))


@pytest.mark.parametrize("seed", range(20))
def test_any_view_of_any_array_arrives_equal_and_read_only_in_a_small_message(lease, seed):
    rng = np.random.default_rng(seed)
    writer, reader = Slots(lease.directory), Slots(lease.directory)
    slot, arrays = writer.begin(lease), []
    for dtype in ["u1", "f4", ">i2", "?", "i4,f8", "M8[s]"]:
        array = slot.allocate(tuple(rng.integers(1, 40, rng.integers(1, 4))), dtype)
        assert array.ctypes.data % ALIGNMENT == 0
        array[...] = rng.integers(0, 100, array.shape)
        arrays += [array, random_view(rng, array)]
    arrays.append(rng.random((100, 120))[:, :100])

    ticket = slot.pack({"arrays": arrays})
    arrived = reader.resume(ticket).unpack(ticket.message)["arrays"]

    assert len(ticket.message) < 2000
    for sent, got in zip(arrays, arrived, strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)
        assert not got.flags.writeable


def test_a_foreign_array_is_copied_once_and_never_again(lease):
    host, plane = Slots(lease.directory), np.ones((100, 100), np.uint8)
    first = host.begin(lease).pack([plane, plane])
    slot = host.resume(first)

    second = slot.pack(slot.unpack(first.message))

    assert plane.nbytes < first.used == second.used < 2 * plane.nbytes


def test_arrays_that_shared_memory_cannot_hold_travel_in_the_message(lease):
    slot = Slots(lease.directory).begin(lease)
    arrays = [np.array([{}] * 1000), slot.allocate((0, 4), "f4"), np.ma.masked_all(5000)]

    arrived = slot.unpack(slot.pack(arrays).message)

    assert [(type(a), a.shape) for a in arrived] == [(type(a), a.shape) for a in arrays]
    with pytest.raises(ValueError, match="cannot hold"):
        slot.allocate((3,), object)


def test_a_slot_stops_growing_and_refuses_the_ticket_of_an_earlier_item(lease):
    host, tickets, sizes = Slots(lease.directory), [], set()
    for generation in range(5):
        tickets.append(host.begin(lease._replace(generation=generation)).pack(np.ones(9999)))
        sizes.add(lease.path.stat().st_size)

    assert len(sizes) == 1
    with pytest.raises(LaneLostError, match="another item"):
        host.resume(tickets[0])


def test_only_directories_that_nobody_holds_are_reclaimed(tmp_path):
    held, orphaned = (tmp_path / scratch.new_name() for _ in range(2))
    (other := tmp_path / "foveate-run-notes").mkdir()
    (link := tmp_path / scratch.new_name()).symlink_to(other)
    claim = scratch.Claim(held)
    scratch.Claim(orphaned).release()

    scratch.reclaim(tmp_path)

    assert set(tmp_path.iterdir()) == {held, other, link}
    assert stat.S_IMODE(held.stat().st_mode) == 0o700
    claim.release()
