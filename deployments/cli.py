"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import gc
import os
import signal
import sys
from importlib import import_module

import click

COMMANDS = (
    *("demo", "snapshot", "label", "train", "learn", "detect", "classify", "eval"),
    *("count", "run", "status", "sieve", "bench", "export", "info"),
)
OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"foveate.deployments.commands.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except Exception as error:
            from foveate.stream import EngineError, InputError

            if isinstance(error, InputError | EngineError):
                raise click.ClickException(str(error)) from error
            raise
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="foveate")
def foveate() -> None:
    """Find objects in video and satellite imagery on ordinary CPUs."""


def main() -> None:
    # The matrices that NumPy sees here are small, and BLAS threads spin against the kernels' own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage. Searching them is a fifth of a short run.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        foveate()
    finally:
        gc.freeze()
