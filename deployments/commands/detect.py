import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from foveate.deployments.commands import maps, terminal
from foveate.deployments.commands.terminal import PATH, note

if TYPE_CHECKING:
    from foveate.stream import Tally

SOME_INPUT_UNREAD = 3


@click.command("detect")
@click.argument("model", type=PATH)
@click.argument("inputs", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    multiple=True,
    default=["-"],
    help="A .jsonl, .json, .geojson, .gpkg, .csv, .mp4 or MOT .txt file; may be repeated.  "
    "[default: JSON lines on standard output]",
)
@terminal.threshold_option
@terminal.classes_option
@maps.bands_option
@maps.area_option
@maps.mask_option
@terminal.second_pass_option
@click.option("--crops", type=PATH, help="A folder for each object's picture.")
@click.option("--attention", type=PATH, help="A folder for each frame's attention map.")
@click.option("--overlay", is_flag=True, help="Lay the attention map over the .mp4 output.")
@click.option("--track", is_flag=True, help="Follow each object of a video from frame to frame.")
@click.option("--reuse/--no-reuse", default=True, help="Skip what has not changed in a video.")
@click.option("--learn", is_flag=True, help="Adapt to the input's light, blur and noise.")
@click.option(
    "--engine",
    type=click.Choice(["ray", "inline"]),
    help="Results are the same.  [default: ray for cameras and long jobs]",
)
@click.option("--address", help="Join this Ray cluster.")
@click.option("--lanes", type=click.IntRange(min=1), help="Copies of the pipeline to run.")
@click.option(
    "--fuse/--no-fuse",
    default=None,
    help="Run all layers in each worker, or one.  [default: fuse inline, and on under four cores]",
)
@click.option(
    "--tile", type=click.IntRange(min=32), help="The side of a raster's tiles, in pixels."
)
def command(model: str, inputs: tuple[str, ...], output: tuple[str, ...], **options: Any) -> None:
    """Find objects in images, folders, videos, rasters or a camera's stream."""
    from foveate.deployments.detection import detect

    started = time.monotonic()
    with frame_bar("Detecting") as progress:
        tally = detect(model, inputs, output, progress=progress, **options)
    note(f"Done in {time.monotonic() - started:.1f} s. Frames or tiles: {tally.delivered}.")
    if tally.failed:
        note(f"Error: {tally.failed} more could not be read or processed.")
        sys.exit(SOME_INPUT_UNREAD)


@contextmanager
def frame_bar(title: str) -> Iterator[Callable[["Tally", int | None], None]]:
    with terminal.progress_display() as display:
        task = display.add_task(title, total=None, detail="starting")

        def show(tally: "Tally", expected: int | None) -> None:
            detail = f"{tally.delivered} frames, {display.tasks[0].speed or 0:.1f} a second"
            if not tally.delivered:
                detail = "starting; a first run compiles the kernels for this CPU"
            if tally.dropped:
                detail += f", {tally.dropped} dropped"
            display.update(task, total=expected, completed=tally.delivered, detail=detail)

        yield show
