import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hsitune.cli.options import JsonOption, SetOption, SpecArgument, WorkspaceOption, print_json
from hsitune.errors import UserError

if TYPE_CHECKING:
    from hsitune.spec.plan import Plan


def command(
    spec: SpecArgument,
    overrides: SetOption = None,
    sets: Annotated[
        Path | None, typer.Option(help="Write which pixel is in which set: a GeoTIFF, or a folder for one an image.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a spec, and show its classes, split, space and resources. Nothing is started."""
    if sets and sets.suffix.lower() not in ("", ".tif", ".tiff"):
        raise UserError(f"--sets writes GeoTIFF, so {sets} will not do. End its name with .tif, or name a folder.")
    from hsitune.console import plain_console
    from hsitune.report.terminal.overview import overview, print_overview
    from hsitune.search.recall import remembered_by
    from hsitune.spec.plan import make_plan
    from hsitune.workspace import Workspace

    with redirect_stdout(sys.stderr):  # whatever a plug-in prints is not the result
        found = overview(plan := make_plan(spec, overrides or (), remembered_by(Workspace(workspace))))
    if sets:
        found["sets"] = _write_sets(plan, sets)
    if as_json:
        print_json(found)
    else:
        print_overview(found, plain_console())


def _write_sets(plan: "Plan", path: Path) -> dict[str, Any]:
    from hsitune.data.overwrite import refuse_overwriting_any
    from hsitune.data.splits.sets import set_rasters
    from hsitune.data.writers import write_cube

    rasters, meanings = set_rasters(plan.scene, plan.splits[0], path)
    refuse_overwriting_any(list(rasters), plan.spec.files)
    for file, scene in rasters.items():
        write_cube(file, scene, [0])
    return {"files": list(map(str, rasters)), "values": meanings}
