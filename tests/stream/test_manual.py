import re
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "engine.md"


@pytest.mark.parametrize("runner", ["InlineRunner", "RayRunner"])
def test_the_worked_example_prints_what_the_manual_says(runner, tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    (tmp_path / "example.py").write_text(example.replace("InlineRunner", runner))

    run = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )

    assert (run.stdout, run.stderr) == ("440\n554\n659\n", "")
