from pathlib import Path
from typing import Any

import click

from foveate.deployments.commands import maps, terminal
from foveate.deployments.commands.terminal import PATH, note


@click.command("learn")
@click.argument("model", type=PATH)
@click.argument("labels", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The new model file.")
@terminal.images_option
@terminal.size_option
@maps.label_field_option
@maps.labelled_area_option
@maps.bands_option
def command(model: Path, labels: Path, output: Path, **options: Any) -> None:
    """Teach a model more labels, or the corrections that a service has exported."""
    from foveate.deployments.relearning import learn

    with terminal.progress_display() as display:
        display.add_task("Learning", total=None, detail="")
        learned = learn(model, labels, output, note=note, **options)
    note(f"Wrote {output}, version {learned.version}.")
