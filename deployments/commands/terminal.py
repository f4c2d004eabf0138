"""What the commands share: options, progress on standard error, and tables on standard output."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.progress import Progress

PATH = click.Path(path_type=Path)

images_option = click.option(
    "--images", type=PATH, help="Where the pictures or the video are, if not beside the labels."
)
threshold_option = click.option(
    "--threshold", type=click.FloatRange(0, 1), help="The least score.  [default: the model's own]"
)
second_pass_option = click.option(
    "--second-pass/--no-second-pass", default=True, help="Look closely at each attention crop."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _split_names(_context: object, _option: object, given: tuple[str, ...]) -> list[str] | None:
    return [name.strip() for text in given for name in text.split(",") if name.strip()] or None


classes_option = click.option(
    "--classes", multiple=True, metavar="A,B", callback=_split_names, help="Only these classes."
)
size_option = click.option(
    "--size", metavar="20px|8m", help="The side of objects marked by points."
)


def progress_display() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )


@contextmanager
def share_bar(title: str) -> Iterator[Callable[[float], None]]:
    """A progress bar, and the function that tells it each further share of the work done."""
    with progress_display() as display:
        task = display.add_task(title, total=1, detail="")
        yield lambda share: display.advance(task, share)


def note(text: str) -> None:
    click.echo(text, err=True)


def print_facts(facts: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(facts, indent=2))
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        text = ", ".join(map(str, value)) if isinstance(value, list) else value
        click.echo(f"{name:{width}}  {text}")
