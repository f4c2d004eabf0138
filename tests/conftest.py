import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which a fresh clone does not have."""
    folder = Path(os.environ.get("FOVEATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data: set FOVEATE_DATA")
    return folder
