import json

import numpy as np
import pytest

from foveate.operators.tracking.lines import Line
from foveate.operators.tracking.lookout import Lookout
from foveate.operators.tracking.notices import Event
from foveate.operators.tracking.tracker import Tracker
from foveate.operators.tracking.zones import Zone
from tests.operators.tracking.scenes import counts, events, film, frame, ids, reborn, run, story

YARD = ((0.4, 0), (0.6, 0), (0.6, 1), (0.4, 1))
GATE = Line("gate", (0.5, 0.9), (0.5, 0.1))


def lookout(*shapes, live=False, **zone):
    shapes = shapes or [Zone("yard", YARD, **zone)]
    zones, lines = ([each for each in shapes if isinstance(each, kind)] for kind in (Zone, Line))
    return Lookout("door", Tracker(0.5, live=live), zones, lines)


def passing(time):
    return 205 + 100 * time, 250, 0.95 if time == 3.5 else 0.7


def parked(time):
    return 500, 250


def test_a_visit_has_one_start_and_one_end_with_its_dwell_time_and_best_crop():
    outputs = run(lookout(), film(0, 7, passing))
    start, end = events(outputs)
    assert (start["type"], start["time"], start["entered"], start["count"]) == ("start", 2.5, 2, 1)
    assert (end["reason"], end["dwell"], end["score"], end["frame"]) == ("left", 1.9, 0.95, 35)
    assert start["visit"] == end["visit"]
    assert start["id"] != end["id"]
    assert [each.crop for each in outputs if isinstance(each, Event)] == [b"0.7", b"0.95"]
    assert [each.zones["yard"]["present"] for each in counts(outputs)] == [0, 1, 0]


@pytest.mark.parametrize("zone", [{"dwell": 2.5}, {"classes": ("person",)}])
def test_too_short_a_stay_or_another_class_is_no_visit(zone):
    assert not events(run(lookout(**zone), film(0, 7, passing)))


def test_a_false_detection_of_two_frames_is_no_visit():
    frames = film(0, 9, lambda time: (500, 250) if time % 3 < 0.15 else None)
    assert not events(run(lookout(dwell=0), frames))


def test_an_object_is_where_its_foot_is_unless_seen_from_above():
    frames, ground = film(0, 1, lambda time: (500, 240)), ((0, 0.5), (1, 0.5), (1, 1), (0, 1))
    assert story(run(lookout(Zone("ground", ground)), frames)) == ["start"]
    overhead = Lookout("door", Tracker(0.5), [Zone("ground", ground)], anchor="centre")
    assert not events(run(overhead, frames))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("x", [500, 400])
def test_a_parked_object_that_flickers_on_an_edge_or_a_line_is_one_event(seed, x):
    rng = np.random.default_rng(seed)
    shown = np.repeat(np.arange(40) % 2 == 0, rng.choice([1, 4, 15, 30, 200], 40))

    def flickering(time):
        return (
            (*rng.normal((x + 2, 250), 1.5), rng.uniform(0.45, 0.8))
            if shown[round(time * 5)]
            else None
        )

    watch = lookout(Zone("yard", YARD), GATE)
    outputs = run(watch, film(0, len(shown) / 5, flickering, rate=5)) + list(watch.finish())
    assert [event["type"] for event in events(outputs)] == ["start", "end"]


def test_a_parked_objects_visit_outlasts_being_hidden_for_a_while():
    outputs = run(lookout(), film(0, 60, lambda t: parked(t) if t < 2 or 20 < t <= 25 else None))
    assert story(outputs) == ["start", "lost"]
    assert events(outputs)[-1]["dwell"] == 25
    assert [each.zones["yard"]["present"] for each in counts(outputs)] == [0, 1, 0]


def test_a_newcomer_at_the_spot_where_another_once_stood_has_its_own_visit():
    frames = film(0, 2, parked) + film(2, 100) + film(100, 103, lambda t: (500, 30 * t - 2750))
    assert story(run(lookout(), frames)) == ["start", "lost", "start"]


def test_lines_count_each_direction_and_only_between_their_ends():
    paths = [passing, lambda t: (800 - 100 * t, 150), lambda t: (700 - 100 * t, 350)]
    outputs = run(lookout(GATE), film(0, 7, *paths, lambda t: (200 + 100 * t, 470)))
    assert [(each["track"], each["direction"]) for each in events(outputs)] == [
        (3, "out"),
        (1, "in"),
        (2, "out"),
    ]
    assert counts(outputs)[-1].lines == {"gate": {"in": 1, "out": 2}}


def test_a_crossing_while_hidden_counts():
    frames = film(0, 5, lambda time: None if 2.5 < time < 3.5 else passing(time))
    assert story(run(lookout(GATE), frames)) == ["in"]


def test_saving_and_restoring_at_every_frame_changes_nothing():
    frames = film(0, 9, passing, lambda time: (450, 100) if time < 2 or time > 6 else None)
    calm, shaken = (lookout(Zone("yard", YARD), GATE) for _ in range(2))
    expected = run(calm, frames)
    outputs = [output for each in frames for output in reborn(shaken).process(each)]
    assert [each for each in outputs if isinstance(each, Event)] == [
        each for each in expected if isinstance(each, Event)
    ]
    assert len(events(outputs)) == 4
    assert ids(outputs) == ids(expected)


@pytest.mark.parametrize("reason", ["outage", "stopped", "restart"])
def test_an_interruption_ends_visits_and_a_parked_object_does_not_alert_again(reason):
    watch = lookout(Zone("yard", YARD), GATE, live=True)
    before = run(watch, film(0, 3.5, passing, lambda time: (450, 100)))
    assert sorted(story(before)) == ["in", "start", "start"]
    assert not events(watch.idle(2))
    if reason == "restart":
        ended = list(reborn(watch).idle(1))
    else:
        ended = list(watch.idle(11) if reason == "outage" else watch.stop())
        reborn(watch)
    assert story(ended) == [reason] * 2
    assert counts(ended)[-1].zones == {"yard": {"present": 0, "visits": 2}}

    after = run(watch, film(600, 610, lambda time: (451, 101), lambda time: passing(time - 600)))
    assert story(after) == ["start", "in", "left"]
    assert ids(after)[-1][0] == ids(before)[-1][1]
    assert ids(after)[0][1] not in ids(before)[-1]
    assert counts(after)[-1].zones == {"yard": {"present": 1, "visits": 3}}
    assert counts(after)[-1].lines == {"gate": {"in": 2, "out": 0}}


def test_visits_to_a_zone_that_was_removed_during_a_crash_still_end():
    old, new = lookout(live=True), lookout(GATE, live=True)
    run(old, film(0, 2, parked))
    new.restore(old.save())
    assert story(run(new, film(9, 10, parked))) == ["restart"]


def test_the_end_of_a_video_ends_its_visits():
    watch = lookout()
    frames = [frame(n / 10, (500, 250), source=name) for name in "ab" for n in range(9)]
    outputs = run(watch, frames) + list(watch.finish())
    assert story(outputs) == ["start", "ended"] * 2
    assert [event["source"] for event in events(outputs)] == list("aabb")


def test_the_state_does_not_grow_with_the_objects_that_have_passed():
    watch, sizes = lookout(Zone("yard", YARD), GATE), []
    for turn in range(60):
        run(watch, film(turn * 10, turn * 10 + 10, lambda time: passing(time % 10), rate=2))
        sizes.append(len(json.dumps(watch.save())))
    assert watch.save()["lines"]["gate"][0] == {"in": 60, "out": 0}
    assert sizes[-1] < sizes[2] + 50
