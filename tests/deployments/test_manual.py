import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import yaml

import foveate
from foveate.deployments import cli
from foveate.deployments.service.config import Config
from foveate.deployments.sieve.experiment import Experiment
from tests.operators.learning.shapes import shapes

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_python_page_runs(boat_labels, boat_model_path, clip, tmp_path, monkeypatch, capsys):
    shutil.copytree(boat_labels.parent, tmp_path, dirs_exist_ok=True)
    shutil.copy(clip, tmp_path)
    monkeypatch.chdir(tmp_path)
    # Training has its own tests, and takes too long to repeat here.
    trained = partial(shutil.copy, boat_model_path)
    monkeypatch.setattr(foveate, "train", lambda _, output, **__: foveate.load(trained(output)))
    usage, own_stage = blocks("python.md", "python")
    exec(usage, {})
    assert float(capsys.readouterr().out.split()[0]) > 0.9
    assert len((tmp_path / "boats.jsonl").read_text().splitlines()) == 24
    exec(own_stage, {"__name__": "__main__"})
    counts = list(map(int, capsys.readouterr().out.split()))
    assert len(counts) == 24
    assert min(counts) > 0


def test_the_learning_page_runs(boat_model_path, clip, tmp_path, monkeypatch, capsys):
    quay = {"source": {"replay": str(clip)}, "model": str(boat_model_path), "sinks": "out.jsonl"}
    settings = {"streams": {"quay": quay}, "engine": {"runner": "inline"}, "http": {"port": 0}}
    (tmp_path / "service.yaml").write_text(yaml.safe_dump(settings))
    monkeypatch.chdir(tmp_path)
    exec(blocks("learning.md", "python")[0], {})
    assert "Entry(id=1" in capsys.readouterr().out
    assert Config.read(tmp_path / "service.yaml").settings.streams["quay"].threshold == 0.6


def test_the_papers_page_runs():
    pictures, kinds = shapes(12)
    exec(blocks("papers.md", "python")[0], names := {"pictures": pictures, "kinds": kinds})
    assert names["search"].score(pictures, kinds) == 1


def test_the_sieve_page_has_a_valid_experiment(tmp_path):
    (tmp_path / "e.yaml").write_text(blocks("sieve.md", "yaml")[0])
    assert list(Experiment.read(tmp_path / "e.yaml").models) == ["small", "map", "mine"]


def test_every_command_in_the_manual_parses():
    pages = [DOCS.parent / "README.md", *DOCS.glob("*.md")]
    lines = re.findall(r"^(?:uv run )?foveate (.*)", "\n".join(map(Path.read_text, pages)), re.M)
    assert len(lines) > 15
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        cli.foveate.get_command(None, name).make_context(name, arguments)


def test_results_convert_to_pandas_and_supervision(boat_model, clip):
    results = list(foveate.results(boat_model, clip, track=True))
    table, last = foveate.to_pandas(results), foveate.to_supervision(results[-1].detections)
    assert table.groupby("frame").size().iloc[-1] == len(last) == 6
    assert table.tail(6)[["x0", "y0", "x1", "y1"]].to_numpy().tolist() == last.xyxy.tolist()
    assert table.tail(6).track.tolist() == last.tracker_id.tolist()


def test_the_service_page_has_a_valid_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("GATE_PASSWORD", "x")
    (tmp_path / "cars.yaml").write_text(blocks("service.md", "yaml")[0])
    assert list(Config.read(tmp_path / "cars.yaml").settings.streams) == ["gate", "archive"]


def test_every_link_between_pages_leads_somewhere():
    pages = [DOCS.parent / "README.md", *DOCS.glob("*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
