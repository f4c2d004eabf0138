import json
from collections import Counter
from pathlib import Path

import click

from foveate.deployments.commands import terminal
from foveate.deployments.commands.terminal import PATH


@click.command("status")
@click.argument("config", type=PATH)
@terminal.json_option
def command(config: Path, as_json: bool) -> None:
    """List the scenes of CONFIG's feeds that are done, pending and failed."""
    from foveate.deployments.service.scenes import status

    scenes = status(config)
    if as_json:
        click.echo(json.dumps(scenes, indent=2))
        return
    for scene in scenes:
        detail = {
            "done": f"{scene['objects']} objects",
            "pending": f"{scene['tiles_done']} of {scene['tiles'] or '?'} tiles",
            "failed": f"try {scene['tries']}: {scene['reason']}",
        }[scene["state"]]
        date = (scene["acquired"] or "undated")[:10]
        click.echo(f"{scene['stream']}  {scene['state']:7}  {date:10}  {scene['scene']}  {detail}")
    states = Counter(scene["state"] for scene in scenes)
    click.echo(", ".join(f"{states[state]} {state}" for state in ("done", "pending", "failed")))
