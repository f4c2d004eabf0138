"""Each kind of load, and ten times as much of it, through Python: `python -m benchmarks.growth`"""

from functools import partial

import foveate
from benchmarks import large_scenes, loads
from benchmarks.common import ROOT, begin, print_table, seconds_of
from foveate.operators.labels import read_labels


def main() -> None:
    path, (pixels, _), rows = large_scenes.boat_model("tuned"), loads.sea(), []
    model, clip = foveate.load(path), loads.clip(780, 520, 40)
    detect, labels = partial(foveate.detect_array, model), (loads.labelled(6), loads.labelled(60))

    def streams(count: int) -> None:
        foveate.run(loads.service(path, clip, count, "inline"))

    trials = {
        "pixels, from 0.08 million": (detect, pixels[:256, :324], pixels[:768, :1080]),
        "pixels, from 0.8 million": (detect, pixels[:768, :1080], pixels),
        "objects in a frame, from 200": (detect, loads.crowd(200), loads.crowd(2000)),
        "streams, from 3": (streams, 3, 30),
        "labels to read, from 10,000": (read_labels, *map(loads.many_labels, (10**4, 10**5))),
        "labels to score, from 48": (partial(foveate.evaluate, model), *labels),
        "labels to train a quick recipe on, from 48": (
            partial(foveate.train, recipe=ROOT / "tests" / "quick.yaml"),
            *labels,
        ),
    }
    for name, (work, *amounts) in trials.items():
        small, large = (min(seconds_of(partial(work, n)) for _ in range(3)) for n in amounts)
        rows.append([name, small, large, large / small])
    print_table(["ten times the", "seconds", "tenfold", "ratio"], rows)


if __name__ == "__main__":
    begin()
    main()
