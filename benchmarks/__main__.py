"""Every table of docs/performance.md, in its order: `python -m benchmarks`

It needs the machine to itself for about half an hour, and longer if it has yet to train its models.
"""

import subprocess
import sys

COMMANDS = (
    "speed layers",
    "peers",
    "speed video avx2",
    "features",
    "cameras",
    "learning live",
    "viewers",
    "speed engine",
    "growth",
    "large_scenes",
)

for command in COMMANDS:
    print(f"## {command}\n", flush=True)
    module, *parts = command.split()
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *parts], check=True)
