from pathlib import Path
from typing import Any

import click

from foveate.deployments.commands import maps, terminal
from foveate.deployments.commands.terminal import PATH

_COLUMNS = {
    "ap50": "AP50",
    "ap50_95": "AP50:95",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "count_bias": "count bias",
}


@click.command("eval")
@click.argument("model", type=PATH)
@click.argument("labels", type=PATH)
@terminal.images_option
@terminal.size_option
@terminal.classes_option
@maps.label_field_option
@maps.labelled_area_option
@maps.bands_option
@maps.within_option
@terminal.threshold_option
@terminal.second_pass_option
@click.option("--report", type=PATH, help="An HTML file with curves and the worst mistakes.")
@terminal.json_option
def command(model: Path, labels: Path, as_json: bool, **options: Any) -> None:
    """Score a model on labelled pictures."""
    from foveate.deployments.evaluation import evaluate

    with terminal.share_bar("Scoring") as progress:
        figures = evaluate(model, labels, progress=progress, **options)
    if as_json:
        terminal.print_facts(figures, as_json)
        return
    rows = list(figures["classes"].items())
    rows += [("all", figures)] if len(rows) > 1 else []
    width = max(len(name) for name, _ in rows)
    click.echo(f"{'':{width}}  objects" + "".join(f"{title:>11}" for title in _COLUMNS.values()))
    for name, row in rows:
        cells = ("-" if row[key] is None else f"{row[key]:.3f}" for key in _COLUMNS)
        click.echo(f"{name:{width}}  {row['objects']:7}" + "".join(f"{c:>11}" for c in cells))
    click.echo(
        f"Pictures: {figures['images']}. Threshold: {figures['threshold']}. The best F1 is "
        f"{figures['best_f1']:.3f}, at {figures['best_threshold']:.2f}."
    )
    if "within" in figures:
        click.echo(f"Matched by distance, within {figures['within']}.")
    if "ground" in figures:
        click.echo(f"Taken as fully labelled: {figures['ground']}.")
