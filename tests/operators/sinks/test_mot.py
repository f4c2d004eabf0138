import json
from contextlib import closing

import numpy as np

from foveate.operators.sinks.mot import MotText
from foveate.operators.tracking.tracker import Tracker
from tests.operators.tracking.scenes import film, run


def test_short_gaps_in_a_track_are_filled_even_across_a_resume(tmp_path):
    def walking(time):
        return None if 1 < time < 2 else (120 + 10 * time, 100)

    def parked(time):
        return None if 0.5 < time < 5.5 else (700, 300)

    with closing(MotText(tmp_path / "a.txt")) as sink:
        sink.open(None)
        for result in run(Tracker(0.5), film(0, 6, walking, parked)):
            sink.write(result)
            sink.open(json.loads(json.dumps(sink.commit())))
        sink.finish()
    rows = np.loadtxt(tmp_path / "a.txt", delimiter=",")
    expected = [[n + 1, 1, 100 + n, 80, 40, 40, 0.9, -1, -1, -1] for n in range(60)]
    assert rows[rows[:, 1] == 1].tolist() == expected
    assert rows[rows[:, 1] == 2, 0].tolist() == [*range(1, 7), *range(56, 61)]
