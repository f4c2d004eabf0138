import re
import shutil
from functools import partial
from pathlib import Path

import foveate
from foveate.deployments.service.config import Config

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
