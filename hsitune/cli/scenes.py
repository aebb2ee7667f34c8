"""What the commands that take a cube on the command line share."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from hsitune.errors import UserError

if TYPE_CHECKING:
    from pathlib import Path

    from hsitune.data.scene import Scene
    from hsitune.data.source import Source
    from hsitune.pipeline.model import Model

LabelsArgument = Annotated[str, typer.Argument(help="A raster, a mask, polygons, a table of points, or regions.")]
LidarOption = Annotated[str | None, typer.Option(help="A LiDAR raster of the same ground.")]
ResampleOption = Annotated[
    bool, typer.Option("--resample", help="Resample georeferenced labels and LiDAR onto the cube's grid.")
]
ClassFieldOption = Annotated[str | None, typer.Option(help="The attribute of vector labels that holds the class.")]
UnlabelledOption = Annotated[
    str | None,
    typer.Option(metavar="IDS", help="The ids that mean no label, such as 255 or 0,255. [] makes 0 a class."),
]
EncodingOption = Annotated[str | None, typer.Option(help="Of the labels' text, such as cp1252. Default: a guess.")]
NodataOption = Annotated[float | None, typer.Option(help="The cube's no-data value. Default: the file's.")]
AxesOption = Annotated[str | None, typer.Option(help="The order of a bare array's axes, such as bands,rows,columns.")]
GainOption = Annotated[
    float | None, typer.Option(help="Multiply the cube's stored values by this, to give the training cube's units.")
]


def listed_ids(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(word) for word in text.strip("[] ").replace(",", " ").split()]
    except ValueError:
        raise UserError(f"--unlabelled takes whole numbers, such as 255 or 0,255, or [], not {text!r}.") from None


def model_and_scene(
    reference: str, workspace: "Path | None", source: "Source", gain: float | None
) -> tuple["Model", "Scene"]:
    """A registered model, and a scene that it can classify."""
    from hsitune.console import plain_console
    from hsitune.data.source import load_sources
    from hsitune.data.survey import check_values

    if gain is not None and not 0 < gain < float("inf"):
        raise UserError(f"--gain is a number above 0, such as 10000, not {gain:g}.")
    scene = None if source.labels else load_sources([source])
    from hsitune.tracking.registry import load  # after the files if it can be, as MLflow takes seconds to import

    model = load(reference, workspace)
    scene = scene or load_sources([replace(source, learned=model.classes)])
    if gain:
        model.sensor = replace(model.sensor, scale=model.sensor.scale or 1.0, level=None)
        model.sensor.check(scene)
        scene = model.sensor.stored_alike(scene, gain)
    scene = model.sensor.interpret(scene)
    notes = list(scene.notes)
    check_values(model.sensor, scene)
    if scene.lidar is not None and not model.sensor.lidar:
        notes.append("The model takes no LiDAR, so that file is not used.")
    for note in notes:
        plain_console(stderr=True).print(note, soft_wrap=True)
    return model, scene
