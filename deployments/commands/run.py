import sys
from pathlib import Path

import click

from foveate.deployments.commands.detect import SOME_INPUT_UNREAD
from foveate.deployments.commands.terminal import PATH


@click.command("run")
@click.argument("config", type=PATH)
@click.option("--check", is_flag=True, help="Validate, and estimate the CPU and memory needed.")
@click.option("--address", help="Join this Ray cluster.")
@click.option(
    "--log-format", type=click.Choice(["json", "text"]), help="[default: text on a terminal]"
)
def command(config: Path, check: bool, address: str | None, log_format: str | None) -> None:
    """Run many streams as a service. SIGHUP reloads CONFIG; SIGTERM drains and exits."""
    if check:
        _print_sizing(config)
        return
    from foveate.deployments.service.logs import log_to_standard_error
    from foveate.deployments.service.running import run

    log_to_standard_error(as_json=log_format == "json" if log_format else not sys.stderr.isatty())
    streams = run(config, address).values()
    if any(stream.phase == "failed" for stream in streams):
        sys.exit(1)
    if any(stream.phase == "finished" and stream.tally.failed for stream in streams):
        sys.exit(SOME_INPUT_UNREAD)


def _print_sizing(config: Path) -> None:
    from foveate.deployments.placement import usable_cores
    from foveate.deployments.service.sizing import check

    sizing = check(config)
    click.echo(f"{config} is valid.")
    for name, cost in sizing.streams.items():
        text = f"{cost.frame_seconds * 1000:.0f} ms of CPU a frame"
        if cost.problem:
            text = f"not counted, because {cost.problem}"
        elif cost.rate:
            text += f" at {cost.rate:g} a second: {cost.frame_seconds * cost.rate:.2f} cores"
        elif cost.frames:
            text += (
                f" for {cost.frames} frames: {cost.frame_seconds * cost.frames:.0f} core-seconds"
            )
        click.echo(f"  {name}: {text}")
    click.echo(
        f"Live streams need {sizing.cores:.1f} cores, and this machine has {usable_cores()}."
    )
    memory, shared = sizing.memory_bytes / 1e9, sizing.shared_bytes / 1e6
    click.echo(f"Memory: about {memory:.1f} GB, with {shared:.0f} MB of it in /dev/shm.")
