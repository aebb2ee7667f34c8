from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import ModelArgument, WorkspaceOption


def command(
    model: ModelArgument,
    cube: Annotated[str, typer.Argument(help="The scene to map.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The map to write.")],
    workspace: WorkspaceOption = None,
) -> None:
    """Map a scene."""
    import rasterio

    from hsitune.data.readers import read_scene
    from hsitune.tracking.registry import load

    ids = load(model, workspace).predict(read_scene(cube))
    with rasterio.open(output, "w", "GTiff", ids.shape[1], ids.shape[0], 1, dtype=ids.dtype, nodata=0) as file:
        file.write(ids, 1)
