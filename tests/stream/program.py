"""A resumable run as a process of its own, for the tests that kill or confine it."""

import argparse
import importlib
import os
import sys
from pathlib import Path

from foveate.stream import Engine, EngineError, InlineRunner, InputError, RayRunner, Stream, flow
from tests.stream.toys import (
    SIDE,
    STAGES,
    Gain,
    Lines,
    Numbers,
    RunningTotal,
    expected,
    running_totals,
)

PART_SIZES = (7, 1, 0, 12)


def expected_lines(rounds=1, side=SIDE):
    return running_totals(expected(range(rounds * sum(PART_SIZES)), side=side))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("runner", choices=["inline", "ray"])
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--delay", type=float, default=0.0)
    parser.add_argument("--side", type=int, default=SIDE)
    parser.add_argument("--import-first", help="a module that the user's program had imported")
    options = parser.parse_args()
    if options.import_first:
        importlib.import_module(options.import_first)

    # A fork could deadlock a program with threads, so the tests of silence also catch one.
    os.register_at_fork(before=lambda: print("forked", file=sys.stderr))
    flow.COMMIT_INTERVAL = 0.02  # So that kills often land inside a commit.
    source = Numbers(PART_SIZES * options.rounds, delay=options.delay, side=options.side)
    stream = Stream("toys", source, Gain(), [RunningTotal()], [Lines(options.folder / "out.jsonl")])
    runner = RayRunner(lanes=1) if options.runner == "ray" else InlineRunner(lanes=2)
    engine = Engine(STAGES, runner, ledger=options.folder / "ledger.db", fuse=[["thin", "add_up"]])
    try:
        tally = engine.run([stream])["toys"]
    except (InputError, EngineError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    print(tally.taken, tally.delivered, "ray" in sys.modules)


if __name__ == "__main__":
    main()
