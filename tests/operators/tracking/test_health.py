from dataclasses import replace

from foveate.operators.tracking.health import HealthWatch
from foveate.operators.tracking.notices import Health
from tests.operators.tracking.scenes import events, frame, reborn, run


def showing(fault):
    result = frame(0)
    return replace(result, place=replace(result.place, fault=fault))


def test_each_change_of_a_cameras_state_is_told_once(caplog):
    watch = HealthWatch("door", outage=10)
    assert not list(watch.idle(30))
    outputs = run(watch, map(showing, [None, None, "black", "black", "frozen"]))
    outputs += [*watch.idle(9), *watch.idle(10), *watch.idle(11), *reborn(watch).idle(60)]
    outputs += run(watch, [showing(None)])
    assert [event["state"] for event in events(outputs)] == ["black", "frozen", "offline", "ok"]
    shown = [each.state for each in outputs if isinstance(each, Health)]
    assert shown == ["ok", "black", "frozen", "offline", "offline", "ok"]
    assert caplog.text.count("door: the camera is frozen") == 1
