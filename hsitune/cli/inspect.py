from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, print_json
from hsitune.cli.scenes import AxesOption, EncodingOption
from hsitune.errors import printable


def command(
    file: Annotated[str, typer.Argument(help="A cube, labels or LiDAR. file.mat:key picks a variable.")],
    axes: AxesOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a file: its size, bands, grid, classes or variables."""
    from hsitune.data.collection.members import cubes_in
    from hsitune.data.describe import as_text, describe

    cubes = cubes_in(file)
    facts = describe(cubes[0] if cubes else file, axes, encoding)
    if as_json:
        print_json(facts | ({"cubes": cubes} if cubes else {}))
    else:
        print(printable((f"{file} has {len(cubes):,} cube(s). The first:\n" if cubes else "") + as_text(facts)))
