import random
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest

from foveate.stream import Engine, InlineRunner, InputError, Stream
from tests.stream.program import PART_SIZES, expected_lines
from tests.stream.toys import (
    STAGES,
    Collect,
    Gain,
    Lines,
    Numbers,
    RunningTotal,
    Ticker,
    expected,
    running_totals,
    wait_for,
)


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger.db"


@pytest.fixture
def engine(ledger):
    return Engine(STAGES, InlineRunner(), ledger=ledger)


def run_a_while(engine, stream):
    with engine:
        goal = len(stream.sinks[0].results) + 5
        engine.add(stream)
        wait_for(lambda: len(stream.sinks[0].results) >= goal)
        return engine.remove(stream.name)


@pytest.mark.parametrize("seed", range(20))
def test_a_run_that_is_killed_at_a_random_moment_resumes_to_the_same_output(seed, launch, tmp_path):
    rng, sink, rounds = random.Random(seed), Lines(tmp_path / "out.jsonl"), 3
    runner = "ray" if seed == 0 else "inline"
    items = rounds * sum(PART_SIZES)
    lines_first = rng.randint(0, items)

    doomed = launch(runner, "--rounds", rounds, "--delay", 0.004)

    def far_enough():
        assert not doomed.poll(), doomed.stderr.read()
        return sink.path.exists() and sink.path.read_text().count("\n") >= lines_first

    wait_for(far_enough)
    time.sleep(rng.uniform(0, 0.01))
    doomed.kill()
    doomed.wait()
    output, _ = launch(runner, "--rounds", rounds).communicate()

    assert output == f"{items} {items} {runner == 'ray'}\n"
    assert sink.read() == expected_lines(rounds)
    assert sink.mark.exists()


def test_a_stream_goes_on_from_its_position_with_its_operators_and_tally(engine, mishap):
    sink, reread = Collect(), mishap("read", 0, "none", times=99)
    source = Numbers((3, 100), (reread,), unreadable=(1,), delay=0.002)
    stream = Stream("s", source, Gain(), [RunningTotal()], [sink])
    assert run_a_while(engine, stream).phase == "stopped"

    tally = engine.run([replace(stream, operators=[RunningTotal()])])["s"]

    assert sink.results == running_totals(expected([0, *range(2, 103)]))
    assert (tally.taken, tally.delivered, reread.strikes) == (103, 102, 1)
    assert tally.failures == ((0, 1, "item 1 is smudged"),)


def test_a_failure_to_publish_is_made_good_and_a_finished_stream_is_left_alone(engine, mishap):
    sink = Collect(mishap("finish", 0, "fill"))
    stream = Stream("s", Numbers((5,)), Gain(), [RunningTotal()], [sink])
    with pytest.raises(InputError, match="No space left"):
        engine.run([stream])

    tallies = [engine.run([stream])["s"] for _ in range(2)]

    assert sink.results == running_totals(expected(range(5)))
    assert (sink.finished, [tally.delivered for tally in tallies]) == (1, [5, 5])


@pytest.mark.parametrize(
    ("what", "change"),
    [
        ("model", {"model": Gain(offset=1)}),
        ("source", {"source": Numbers((6,))}),
        ("list of operators", {"operators": [RunningTotal()]}),
    ],
)
def test_a_change_is_refused_by_name_and_leaves_the_output(engine, what, change):
    stream = Stream("s", Numbers((5,)), Gain(), sinks=[sink := Collect()])
    engine.run([stream])

    with pytest.raises(InputError, match=f"ledger.db: the {what} of s has changed.*start over"):
        engine.run([replace(stream, **change)])

    assert sink.results == expected(range(5))


def test_a_live_stream_may_come_back_with_a_new_model_and_keeps_counting(engine):
    stream = Stream("s", Ticker(), Gain(1), sinks=[sink := Collect()])
    run_a_while(engine, stream)

    status = run_a_while(engine, replace(stream, model=Gain(2)))

    numbers = [result.number for result in sink.results]
    assert numbers == sorted(set(numbers))
    assert (sink.results[0].gains[0], sink.results[-1].gains[0]) == (1, 2)
    assert (status.tally.delivered, sink.finished) == (len(numbers), 0)


def test_a_live_stream_may_gain_a_sink_while_the_old_one_goes_on(engine):
    old, new = Collect(), Collect()
    old.fingerprint, new.fingerprint = "old", "new"
    stream = Stream("s", Ticker(), Gain(), sinks=[old])
    before = run_a_while(engine, stream).tally.delivered

    after = run_a_while(engine, replace(stream, sinks=[new, old])).tally.delivered

    assert len(old.results) == after > before
    assert new.results == old.results[before:]


def test_no_secret_reaches_the_ledger_or_the_log(engine, ledger, mishap, caplog):
    caplog.set_level("DEBUG", "foveate")

    engine.run([Stream("s", Numbers((2,), (mishap("thin", 0, "raise", times=9),)), Gain())])

    for text in ledger.read_text("latin-1"), caplog.text:
        assert "no luck" in text
        assert "hunter2" not in text


def test_two_processes_cannot_share_a_ledger(engine, launch):
    with engine:
        _, complaint = launch("inline").communicate()

    assert complaint.endswith("ledger.db: another run is using this ledger\n")


@pytest.mark.parametrize(
    ("alteration", "complaint"),
    [("user_version = 2", "has format 2"), ("application_id = 5", "not a ledger")],
)
def test_a_newer_ledger_or_another_database_is_refused(engine, ledger, alteration, complaint):
    engine.run([])
    with closing(sqlite3.connect(ledger)) as database:
        database.execute(f"PRAGMA {alteration}")

    with pytest.raises(InputError, match=complaint):
        engine.run([])


def test_a_file_that_is_no_database_is_refused_and_kept(engine, ledger):
    ledger.write_text("my notes\n" * 100)

    with pytest.raises(InputError, match=r"ledger\.db: .*not a database"):
        engine.run([])

    assert ledger.read_text() == "my notes\n" * 100
