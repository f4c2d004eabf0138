import json
from pathlib import Path

import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    """Deep enough that the usual places above it are empty too."""
    folder = tmp_path / "a" / "b" / "work"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)


@pytest.fixture
def write():
    """Make a file of text or JSON. With no content, make a picture of 100x80 pixels."""

    def write(name, content=None):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (100, 80), "grey").save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return write
