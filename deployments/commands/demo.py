from pathlib import Path

import click

from foveate.deployments.commands import run, terminal
from foveate.deployments.commands.detect import frame_bar
from foveate.deployments.commands.terminal import PATH, note


@click.command("demo")
@click.option("-o", "--output", type=PATH, default="foveate-demo", show_default=True)
@click.option("--frames", type=click.IntRange(2, 3000), default=180, show_default=True)
@click.option("--recipe", default="tuned", show_default=True, help="A name or a YAML file.")
@click.option("--serve", is_flag=True, help="Then replay the clip as a camera, with the dashboard.")
def command(output: Path, frames: int, recipe: str, serve: bool) -> None:
    """Draw a harbour, learn its boats, and find them in other footage. Needs no data."""
    from foveate.deployments import demo
    from foveate.deployments.training import train

    with terminal.share_bar("Drawing") as progress:
        footage = demo.draw(output, frames, progress)
    note(f"Drew {demo.TRAINING_FRAMES} labelled frames, and a clip of {frames} others.")
    with terminal.share_bar("Training") as progress:
        model = train(
            footage.labels, footage.model, overhead=True, recipe=recipe, progress=progress
        )
    note(f"Trained {footage.model}. Starting Ray.")
    with frame_bar("Streaming") as show:
        outcome = demo.stream(model, footage, show)
    terminal.print_facts(
        {
            "AP50": f"{outcome.ap50:.3f} on {outcome.boats} boats in {frames} frames",
            "precision": f"{outcome.precision:.3f}",
            "recall": f"{outcome.recall:.3f}",
            "frames a second": f"{outcome.rate:.1f} at 1920x1080 through Ray, decoding included",
            "annotated video": footage.annotated,
        },
        as_json=False,
    )
    config = demo.configure(footage)
    if serve:
        click.get_current_context().invoke(run.command, config=config)
    else:
        note(f"To watch and teach it in the browser: foveate run {config}")
