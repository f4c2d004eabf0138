import click

from foveate.deployments.commands import terminal


@click.command("info")
@click.argument("subject", metavar="[MODEL | INPUT]", required=False)
@terminal.json_option
def command(subject: str | None, as_json: bool) -> None:
    """Describe a model, an input, or this installation."""
    from foveate.deployments.models import info

    terminal.print_facts(info(subject), as_json)
