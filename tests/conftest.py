import os
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    # Ray's trial cluster forks, which is safe only before JAX and GDAL have started their threads.
    items.sort(key=lambda item: not item.nodeid.startswith("tests/stream/"))


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which a fresh clone does not have."""
    folder = Path(os.environ.get("FOVEATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data: set FOVEATE_DATA")
    return folder


@pytest.fixture(scope="session")
def quick_recipe():
    return Path(__file__).with_name("quick.yaml")


@pytest.fixture(scope="session")
def boat_labels(tmp_path_factory):
    """A COCO file for six drawn pictures of eight boats each."""
    from foveate.deployments.harbour import Harbour

    return Harbour(0, (1000, 520)).save_labelled(tmp_path_factory.mktemp("boats"), range(6))


@pytest.fixture(scope="session")
def boat_model_path(tmp_path_factory, boat_labels, quick_recipe):
    """A model that finds the boats of any `Harbour`."""
    import foveate

    path = tmp_path_factory.mktemp("model") / "boats.fov"
    foveate.train(boat_labels, path, overhead=True, recipe=quick_recipe)
    return path


@pytest.fixture(scope="session")
def boat_model(boat_model_path):
    import foveate

    return foveate.load(boat_model_path)
