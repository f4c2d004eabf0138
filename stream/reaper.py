"""A program that outlives a killed driver just long enough to clear away its private Ray.

The kernel kills the raylet with the driver. The raylet's agents would then spend a minute trying
to tell someone, and keep the driver's standard output open meanwhile.

Its arguments are the raylet's process id and Ray's directory. It acts when its input is closed.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def main(raylet: str, directory: str) -> None:
    agents = psutil.Process(int(raylet)).children()
    sys.stdin.read()
    for agent in agents:
        with suppress(psutil.NoSuchProcess):  # psutil also notices when an id has been reused.
            agent.kill()
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
