from pathlib import Path

import click

from foveate.deployments.commands.terminal import PATH, note


@click.command("export")
@click.argument("model", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The .onnx file to write.")
@click.option("--int8", is_flag=True, help="Mark the convolutions for integer arithmetic.")
def command(model: Path, output: Path, int8: bool) -> None:
    """Write a model's first pass, with its retina, as ONNX."""
    from foveate.deployments.models import export

    export(model, output, int8=int8)
    note(f"Wrote {output}.")
