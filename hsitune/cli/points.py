"""What the commands that write or read points share."""

from pathlib import Path
from typing import Annotated

import typer

CountOption = Annotated[int, typer.Option("--count", "-n", min=1, help="How many points.")]
PointsOption = Annotated[Path, typer.Option("--output", "-o", help="The points to write: .gpkg or .csv.")]
MapArgument = Annotated[str, typer.Argument(metavar="MAP", help="A map of class ids, or a folder or pattern of maps.")]
MapNodataOption = Annotated[int | None, typer.Option(help="The map's value for no class. Default: the file's.")]
