from dataclasses import asdict
from pathlib import Path

from hsitune.cli.options import JsonOption, ModelArgument, WorkspaceOption, print_json
from hsitune.cli.points import PointsOption


def command(
    name: ModelArgument,
    output: PointsOption = Path("suspects.gpkg"),
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank a study's labels by how likely they are to be wrong, and name the classes that it confuses."""
    from hsitune.labelling.sheets import check_sheet

    check_sheet(output, [])

    from hsitune.console import plain_console
    from hsitune.labelling.places import records
    from hsitune.report.points import write_points
    from hsitune.report.terminal.labelling import audit_parts
    from hsitune.search.audit import audit_study
    from hsitune.tracking.lookup import trace
    from hsitune.workspace import Workspace

    found = trace(Workspace(workspace), name)
    audit = audit_study(found.folder, found.result)
    write_points(output, audit.points)
    console = plain_console(stderr=as_json)
    for part in (*audit_parts(audit), f"Model: {found.version.uri}, study {found.folder.name}", f"Wrote {output}"):
        console.print(part, soft_wrap=isinstance(part, str))
    if as_json:
        about = {"model": found.version.uri, "study": found.folder.name, "file": str(output), "notes": audit.notes}
        print_json(about | {"suspects": records(audit.points), "pairs": list(map(asdict, audit.pairs))})
