from pathlib import Path

import click

from foveate.deployments.commands import terminal
from foveate.deployments.commands.terminal import PATH, note


@click.command("sieve")
@click.argument("experiment", type=PATH)
@click.option("-o", "--output", type=PATH, help="The report.  [default: EXPERIMENT.html]")
def command(experiment: Path, output: Path | None) -> None:
    """Compare models on pictures drawn from a corpus, as an experiment's YAML file says."""
    from foveate.deployments.sieve.running import sieve

    with terminal.share_bar("Testing") as progress:
        results = sieve(experiment, output, progress)
    means = {
        name: [f"{key} {value:.3f}" for key, value in model["mean"].items()]
        for name, model in results["models"].items()
    }
    terminal.print_facts(means, as_json=False)
    note(f"Wrote {output or experiment.with_suffix('.html')}, with JSON beside it.")
