"""The options for rasters and map layers."""

import click

from foveate.deployments.commands.terminal import PATH

bands_option = click.option(
    "--bands",
    metavar="3,2,1,4",
    help="A raster's bands by number or name: red, green and blue first.  [default: by name]",
)
label_field_option = click.option(
    "--label-field", help="The field of a map layer that holds the class.  [default: label, class]"
)
labelled_area_option = click.option(
    "--aoi",
    type=PATH,
    help="Polygons in which every object is labelled.  [default: the labels' surroundings]",
)
area_option = click.option("--aoi", type=PATH, help="Polygons outside which nothing is looked for.")
mask_option = click.option(
    "--mask",
    help="Clouds: polygons, or a raster that is not zero there. {stem} is each scene's name.",
)
within_option = click.option(
    "--within", metavar="6m", help="Match by the distance between centres, and not by overlap."
)
