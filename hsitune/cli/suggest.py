from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json
from hsitune.cli.points import PointsOption
from hsitune.cli.scenes import (
    AdaptOption,
    AxesOption,
    ForceOption,
    GainOption,
    LidarOption,
    ModelOrFileArgument,
    NodataOption,
    ResampleOption,
    TrustOption,
    model_and_scene,
)
from hsitune.errors import UserError


def command(
    model: ModelOrFileArgument,
    cube: Annotated[str, typer.Argument(help="The scene, or a folder or pattern of scenes.")],
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=1000, help="How many points.")] = 40,
    output: PointsOption = Path("next.gpkg"),
    labels: Annotated[str | None, typer.Option(help="Labels besides the study's, whose ground to leave out.")] = None,
    within: Annotated[str | None, typer.Option(help="A mask or polygons of the ground that you can label.")] = None,
    lidar: LidarOption = None,
    resample: ResampleOption = False,
    nodata: NodataOption = None,
    axes: AxesOption = None,
    gain: GainOption = None,
    adapt: AdaptOption = False,
    force: ForceOption = False,
    trust: TrustOption = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pick the pixels whose labels would improve a model most."""
    from hsitune.console import plain_console
    from hsitune.data.admission import Remedies
    from hsitune.data.source import Data, Source
    from hsitune.labelling.places import point_at, records
    from hsitune.labelling.sheets import check_sheet
    from hsitune.workspace import Workspace

    check_sheet(output, [name for name in (cube, lidar, labels, within) if name])
    home, source = Workspace(workspace), Source(cube=cube, lidar=lidar, nodata=nodata, axes=axes, resample=resample)
    fitted, admission = model_and_scene(model, workspace, source, Remedies(gain, adapt, force), trust)
    scene = admission.scene

    from hsitune.labelling.studied import labelled_in
    from hsitune.labelling.suggest import suggest
    from hsitune.labelling.suggested import record_suggested, was_suggested
    from hsitune.report.points import write_points
    from hsitune.report.terminal.areas import model_lines
    from hsitune.report.terminal.labelling import suggestion_table

    labelled, allowed = (Data([source]).region(name) if name else None for name in (labels, within))
    if spec := _spec_behind(fitted.origin, workspace):
        labelled = labelled_in(spec, source, scene) | (False if labelled is None else labelled)
    passed_over = partial(was_suggested, home, scene, unless_by=fitted.origin)
    places, reasons = suggest(fitted, scene, count, labelled, allowed, passed_over)
    points = [
        point_at(scene, row, column, {"suggested": 1, "reason": reason})
        for (row, column), reason in zip(places.tolist(), reasons, strict=True)
    ]
    write_points(output, points)
    if home.exists:
        record_suggested(home, scene, places, fitted.origin)
    console = plain_console(stderr=as_json)
    console.print(suggestion_table(points))
    written = f"Wrote {len(points):,} points to {output}, the most useful first. Fill in the column `class`."
    console.print(*model_lines(fitted, admission.unfamiliar), written, sep="\n", soft_wrap=True)
    if as_json:
        print_json({"model": fitted.origin, "file": str(output), "points": records(points)})


def _spec_behind(origin: str, workspace: Path | None) -> dict[str, Any] | None:
    """None for a model's file, or if its study is elsewhere."""
    if not origin.startswith("models:/"):
        return None
    from hsitune.study.stored import stored_spec
    from hsitune.tracking.lookup import trace
    from hsitune.workspace import Workspace

    with suppress(UserError):
        found = trace(Workspace(workspace), origin)
        return stored_spec(found.folder, found.result)
    return None
