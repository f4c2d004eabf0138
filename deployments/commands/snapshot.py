import re
from pathlib import Path

import click

from foveate.deployments.commands.terminal import PATH, note, share_bar

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 24 * 3600}


def _seconds(_context: object, _option: object, text: str | None) -> float | None:
    if text is None:
        return None
    if not (given := re.fullmatch(r"(\d+(?:\.\d+)?) *([smhd]?)", text)):
        raise click.BadParameter(f"{text!r} is not a duration, such as 90s, 10m or 24h")
    return float(given[1]) * _SECONDS[given[2]]


@click.command("snapshot")
@click.argument("source", metavar="INPUT")
@click.option("-o", "--output", type=PATH, required=True, help="A folder for the pictures.")
@click.option("--count", type=click.IntRange(1, 1000), default=30, show_default=True)
@click.option(
    "--over",
    metavar="24h",
    callback=_seconds,
    help="The time to spread them over.  [default: a minute of a camera, all of a file]",
)
def command(source: str, output: Path, count: int, over: float | None) -> None:
    """Save varied frames of a camera or a video, to label."""
    from foveate.deployments.snapshots import snapshot

    with share_bar("Watching") as progress:
        saved = snapshot(source, output, count=count, over=over, progress=progress)
    fewer = "; the rest of the time showed nothing new" if len(saved) < count else ""
    note(f"{len(saved)} pictures in {output}{fewer}.")
