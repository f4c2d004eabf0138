import json
import sys
from pathlib import Path

import click

from foveate.deployments.commands.detect import SOME_INPUT_UNREAD
from foveate.deployments.commands.terminal import PATH


@click.command("classify")
@click.argument("model", type=PATH)
@click.argument("inputs", nargs=-1, required=True)
def command(model: Path, inputs: tuple[str, ...]) -> None:
    """Print a JSON line with each picture's class. A detector gives that of its best object."""
    from foveate.deployments.classification import classify

    unread: list[object] = []
    for verdict in classify(model, inputs, failed=unread.append):
        click.echo(json.dumps(verdict._asdict()))
    if unread:
        sys.exit(SOME_INPUT_UNREAD)
