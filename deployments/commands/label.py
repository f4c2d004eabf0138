import threading
from pathlib import Path

import click

from foveate.deployments.commands.terminal import PATH, note


@click.command("label")
@click.argument("source", metavar="INPUT")
@click.option("-o", "--output", type=PATH, help="[default: labels.json, or labels.geojson]")
@click.option("--recipe", default="tuned", show_default=True, help="A name or a YAML file.")
@click.option("--port", type=click.IntRange(0, 65535), default=9464, show_default=True)
def command(source: str, output: Path | None, recipe: str, port: int) -> None:
    """Mark objects in the browser, train, and run the model: on images, a raster or a video."""
    import signal

    from foveate.deployments.labelling.session import Session
    from foveate.deployments.web.server import serve_site
    from foveate.deployments.web.settings import HttpSettings
    from foveate.deployments.web.site import Site

    session, stop = Session(source, output, recipe), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with serve_site(Site(session=session), HttpSettings(port=port)) as port:
        note(f"Open http://127.0.0.1:{port} to label. It saves to {session.output}; Ctrl-C ends.")
        stop.wait()
