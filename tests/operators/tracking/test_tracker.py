import numpy as np
import pytest

from foveate.deployments.harbour import Harbour
from foveate.operators.detections import centres
from foveate.operators.tracking.tracker import MOST_SPOTS, Tracker
from tests.operators.tracking.scenes import film, frame, ids, reborn, run


def distinct(outputs):
    return {track for tracks in ids(outputs) for track in tracks}


def test_objects_that_cross_while_hidden_keep_their_identities():
    def east(time):
        return None if 2.6 < time < 3.5 else (200 + 60 * time, 250)

    def west(time):
        return None if 2.6 < time < 3.5 else (560 - 60 * time, 255)

    tracks = ids(run(Tracker(0.5), film(0, 6, east, west)))
    assert {tuple(each) for each in tracks} == {(1, 2), ()}


def test_weak_detections_carry_a_track_but_start_none_and_are_not_written():
    def dimmed(time):
        return 100 + 50 * time, 100 + 3 * time**2, 0.2 if 1 <= time < 6 else 0.9

    tracks = ids(run(Tracker(0.5), film(0, 7, dimmed, lambda time: (800, 400, 0.3))))
    assert tracks == [[1]] * 10 + [[]] * 50 + [[1]] * 10


@pytest.mark.parametrize("seed", range(5))
def test_identities_survive_dropped_frames_noise_and_misses(seed):
    rng, harbour = np.random.default_rng(seed), Harbour(seed, (780, 260))
    tracker, owners = Tracker(0.5), {}
    for time in np.cumsum(rng.choice([1, 1, 1, 2, 3, 5], 60)) / 25:
        points = centres(harbour.frame(time)[1]) + rng.normal(0, 2, (3, 2))
        boats = rng.permutation(3)[: 2 if rng.random() < 0.2 and time > 1 else 3]
        (tracks,) = ids(run(tracker, [frame(time, *points[boats])]))
        for boat, track in zip(boats, tracks, strict=True):
            assert owners.setdefault(boat, track) == track
    assert len(set(owners.values())) == 3


@pytest.mark.parametrize("rate", [0.25, 1, 30])
def test_any_frame_rate_will_do(rate):
    frames = film(0, 8 / rate, lambda time: (100 + 12 * time, 100), rate=rate)
    assert distinct(run(Tracker(0.5), frames)) == {1}


def test_an_object_that_comes_long_after_another_is_new():
    frames = film(0, 2, lambda time: (100 + 50 * time, 100)) + film(5, 6, lambda time: (350, 100))
    assert distinct(run(Tracker(0.5), frames)) == {1, 2}


def test_a_flicker_of_the_class_does_not_split_a_track():
    frames = film(0, 2, lambda time: (100 + 50 * time, 100, 0.9, round(time * 10) % 3 == 2))
    assert distinct(run(Tracker(0.5), frames)) == {1}


def test_tracks_go_on_when_the_frame_size_changes():
    sizes = [(1000, 500)] * 10 + [(2000, 1000)] * 10
    frames = [frame(n / 10, (500 + 5 * n, 300), size=size) for n, size in enumerate(sizes)]
    assert distinct(run(Tracker(0.5), frames)) == {1}


def test_no_track_goes_on_into_another_video():
    frames = [frame(n / 10, (500, 300), source=name) for name in "ab" for n in range(5)]
    assert ids(run(Tracker(0.5), frames)) == [[1]] * 5 + [[2]] * 5


def test_live_ids_do_not_repeat_even_if_the_state_is_lost_or_the_clock_goes_back():
    tracker, start = Tracker(0.5, live=True), 1.8e9
    first = distinct(run(tracker, [frame(start, (100, 100), (300, 300))]))
    earlier = distinct(run(reborn(tracker), [frame(start - 60, (500, 100))]))
    afresh = distinct(run(Tracker(0.5, live=True), [frame(start + 1, (100, 100))]))
    assert len(first | earlier | afresh) == 4


def test_what_is_remembered_is_bounded():
    tracker = Tracker(0.5)
    for turn in range(8):
        grid = [(x * 50 + 1000 * turn, y * 50) for x in range(10) for y in range(10)]
        run(tracker, [frame(turn * 5 + n / 10, *grid) for n in range(4)])
    assert len(tracker.spots) == MOST_SPOTS
    run(tracker, [frame(2 * 24 * 3600)])
    assert tracker.tracks == tracker.spots == []
