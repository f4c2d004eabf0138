from pathlib import Path

import click

from foveate.deployments.commands import terminal
from foveate.deployments.commands.terminal import PATH


@click.command("bench")
@click.argument("model", type=PATH)
@click.argument("source", metavar="[INPUT]", required=False)
@click.option("--seconds", type=click.FloatRange(0, 600), default=5, show_default=True)
@terminal.json_option
def command(model: Path, source: str | None, seconds: float, as_json: bool) -> None:
    """Say what this machine carries, and which stage limits it. By default on a drawn clip."""
    from foveate.deployments.costs import bench

    terminal.print_facts(bench(model, source, seconds=seconds), as_json)
