"""What the commands that take a cube on the command line share."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from hsitune.errors import UserError

if TYPE_CHECKING:
    from pathlib import Path

    from hsitune.data.admission import Admission, Remedies
    from hsitune.data.source import Source
    from hsitune.pipeline.model import Model

ModelOrFileArgument = Annotated[
    str, typer.Argument(help="NAME for its champion, models:/NAME@ALIAS, models:/NAME/3, or a .hsimodel file.")
]
TrustOption = Annotated[bool, typer.Option("--trust", help="Run the plug-in code that a .hsimodel file carries.")]
AdaptOption = Annotated[
    bool, typer.Option("--adapt", help="Correct another date's gain and haze, from the cube alone.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Map a scene even if it is unlike the training scenes.")]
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


def model_and_images(
    reference: str, workspace: "Path | None", sources: "list[Source]", remedies: "Remedies", trust: bool
) -> tuple["Model", "list[Admission]"]:
    """A model, from a file or the registry, and those of `images_of` as it is to read them. Notes go to stderr."""
    from hsitune.console import plain_console
    from hsitune.data.admission import admit_files
    from hsitune.data.collection.atlas import gathered_notes
    from hsitune.data.source import load_images
    from hsitune.tracking.loading import load

    # The files come first if they can, as MLflow takes seconds to import.
    scenes = None if any(source.labels for source in sources) else load_images(sources)
    model = load(reference, workspace, trust=trust)
    scenes = scenes or load_images([replace(source, learned=model.classes) for source in sources])
    admissions = admit_files(model.sensor, model.appearance, scenes, remedies)
    notes = [note for source in sources for note in source.notes]
    notes += gathered_notes(scenes) if len(scenes) > 1 else scenes[0].notes
    for note in dict.fromkeys([*notes, *(note for admission in admissions for note in admission.notes)]):
        plain_console(stderr=True).print(note, soft_wrap=True)
    return model, admissions


def model_and_scene(
    reference: str, workspace: "Path | None", source: "Source", remedies: "Remedies", trust: bool
) -> tuple["Model", "Admission"]:
    """The same, with a collection's images as one scene."""
    from hsitune.data.admission import joined
    from hsitune.data.source import images_of

    model, admissions = model_and_images(reference, workspace, images_of(source), remedies, trust)
    return model, joined(admissions)
