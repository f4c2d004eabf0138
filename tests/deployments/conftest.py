import pytest

from foveate.deployments.harbour import Harbour
from foveate.operators.sinks.h264 import write_h264


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """24 frames of six boats, at 10 a second."""
    path, harbour = tmp_path_factory.mktemp("clip") / "clip.mp4", Harbour(2, (780, 520))
    write_h264(path, ((n / 10, harbour.frame(n / 10)[0]) for n in range(24)), 10)
    return path
