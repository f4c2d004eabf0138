import time
from pathlib import Path
from typing import Any

import click

from foveate.deployments.commands import maps, terminal
from foveate.deployments.commands.terminal import PATH, note


@click.command("train")
@click.argument("labels", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The model file to write.")
@click.option("--overhead", is_flag=True, help="Seen from above, so objects may point any way.")
@click.option("--recipe", default="tuned", show_default=True, help="A name or a YAML file.")
@terminal.images_option
@terminal.size_option
@terminal.classes_option
@maps.label_field_option
@maps.labelled_area_option
@maps.bands_option
@click.option("--background", type=PATH, multiple=True, help="Pictures that hold no objects.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def command(labels: Path, output: Path, **options: Any) -> None:
    """Learn a model from a label file, or a folder of them."""
    from foveate.deployments.training import train

    started = time.monotonic()
    with terminal.share_bar("Training") as progress:
        model = train(labels, output, note=note, progress=progress, **options)
    seconds = time.monotonic() - started
    note(f"Wrote {output} in {seconds:.0f} s. It finds: {', '.join(model.names)}.")
    if estimate := model.estimate:
        note(
            f"At its threshold of {model.threshold}, on {estimate.objects} objects that it had not "
            f"yet seen: precision {estimate.precision:.2f}, recall {estimate.recall:.2f}. "
            "Expect less in scenes unlike these."
        )
    else:
        note("There are too few labels to estimate precision and recall; that takes 40 objects.")
