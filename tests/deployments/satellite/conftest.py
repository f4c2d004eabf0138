from dataclasses import replace

import pytest

import foveate
from foveate.operators.cortex.modelfile import save_model
from foveate.operators.sources import tiles
from tests.deployments.satellite.ground import PIXEL, places, scene


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Without these, GDAL may ask a cloud's metadata service for credentials."""
    for name, value in {
        "AWS_NO_SIGN_REQUEST": "YES",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CPL_AWS_AUTODETECT_EC2": "NO",
        "AWS_S3_ENDPOINT": "127.0.0.1:9",
        "PROJ_NETWORK": "OFF",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tiles, "PAUSES", (0, 0))


@pytest.fixture(scope="session")
def model(boat_model, tmp_path_factory):
    """The boat model, as if its pictures had been on the map."""
    imagery = replace(boat_model.imagery, resolution=PIXEL, bands=("red", "green", "blue"))
    path = tmp_path_factory.mktemp("mapped") / "boats.fov"
    save_model(replace(boat_model, imagery=imagery), path)
    return path


@pytest.fixture(scope="session")
def boats(model, tmp_path_factory):
    """Where the model finds them in the usual scene."""
    folder = tmp_path_factory.mktemp("usual")
    foveate.detect(model, scene(folder / "a.tif"), folder / "a.gpkg")
    return places(folder / "a.gpkg")
