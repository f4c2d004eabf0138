import shutil

import httpx
import pytest
import yaml

import foveate
from tests.servers import until

TOKEN = "sixteen-letters-or-more"


@pytest.fixture(scope="module")
def service(tmp_path_factory, clip, boat_model_path):
    folder = tmp_path_factory.mktemp("service")
    for path in boat_model_path.parent.glob("boats.fov*"):
        shutil.copy(path, folder)
    quay = {"source": {"replay": str(clip)}, "model": "boats.fov", "sinks": ["quay.jsonl"]}
    settings = {"http": {"port": 0, "token": TOKEN}, "engine": {"runner": "inline"}}
    (folder / "s.yaml").write_text(yaml.safe_dump({"streams": {"quay": quay}, **settings}))
    with foveate.serve(folder / "s.yaml") as service:
        until(lambda: service.monitors["quay"].count)
        yield service


@pytest.fixture
def client(service):
    address = f"http://127.0.0.1:{service.port}"
    with httpx.Client(base_url=address, auth=("", TOKEN), timeout=60) as client:
        yield client
