import csv
import json
import sys
from pathlib import Path
from typing import Any

import click

from foveate.deployments.commands import terminal
from foveate.deployments.commands.terminal import PATH


@click.command("count")
@click.argument("layers", type=PATH, nargs=-1, required=True)
@click.option("--by", type=PATH, help="Polygons to count in.  [default: all the observed ground]")
@click.option("--zone-field", help="The field that names a zone.  [default: name, zone or id]")
@click.option("--threshold", type=click.FloatRange(0, 1), default=0.0, help="The least score.")
@click.option("-o", "--output", type=PATH, help="A .csv, .geojson or .gpkg file to write.")
@terminal.json_option
def command(layers: tuple[Path, ...], output: Path | None, as_json: bool, **options: Any) -> None:
    """Count the objects in the layers that detect or run wrote, by zone and date."""
    from foveate.deployments.counting import count, table

    rows = count(layers, output=output, **options)
    if as_json:
        click.echo(json.dumps(rows, indent=2))
    elif output is None:
        csv.writer(sys.stdout, lineterminator="\n").writerows(table(rows))
