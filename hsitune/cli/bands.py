from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json
from hsitune.cli.scenes import (
    AxesOption,
    ClassFieldOption,
    EncodingOption,
    NodataOption,
    ResampleOption,
    UnlabelledOption,
    listed_ids,
)
from hsitune.errors import UserError

PLOTS = (".png", ".pdf", ".svg")


def command(
    cube: Annotated[str, typer.Argument(help="A file, or a catalogue name. file.mat:key picks a variable.")],
    method: Annotated[str, typer.Option("--method", "-m", help="A band selector from `hsitune methods`.")] = "ocf",
    n_bands: Annotated[int, typer.Option("--n-bands", "-n", help="How many bands to keep.")] = 15,
    labels: Annotated[str | None, typer.Option(help="For supervised methods, and to measure accuracy.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter, such as variant=nc_ie.")
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Train a network as its paper does, which can take hours.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Of the method and the held-out split.")] = 0,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs of a random method, to measure agreement.")] = 3,
    drop_bands: Annotated[
        list[str] | None, typer.Option(help="Indices from 0, such as 0,103-107. Replaces the file's bad-band list.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the chosen bands: .tif, .hdr (ENVI) or .npy.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Plot them over the mean spectrum: .png, .pdf or .svg.")] = None,
    class_field: ClassFieldOption = None,
    unlabelled: UnlabelledOption = None,
    encoding: EncodingOption = None,
    resample: ResampleOption = False,
    nodata: NodataOption = None,
    axes: AxesOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Select bands, with no search, and compare them with even spacing."""
    from dataclasses import asdict, replace
    from io import BytesIO

    from hsitune.cards import best_device
    from hsitune.console import plain_console
    from hsitune.data.catalogue.public_scenes import SCENES
    from hsitune.data.overwrite import refuse_overwriting
    from hsitune.data.source import Source, load_sources
    from hsitune.data.writers import check_cube_path, write_cube
    from hsitune.files import write_output
    from hsitune.pipeline.band_selection import BandStudy, make_selector
    from hsitune.report.band_plot import band_figure
    from hsitune.report.terminal.bands import print_selection
    from hsitune.spec.document import read_document

    selector = make_selector(method, read_document({"n_bands": n_bands}, overrides or ()).tree, quick=not full)
    source = Source(None, cube, labels, None, drop_bands, nodata, axes, class_field=class_field, resample=resample)
    source = replace(source, unlabelled=listed_ids(unlabelled), encoding=encoding)
    if cube.lower() in SCENES and not Path(cube).is_file():
        source = replace(source, scene=cube.lower(), cube=None)
    if plot and plot.suffix.lower() not in PLOTS:
        raise UserError(f"Cannot tell a format from the name {plot.name}. End it with one of {', '.join(PLOTS)}.")
    for path in filter(None, (output, plot)):
        refuse_overwriting(path, filter(None, (None if source.scene else cube, labels)))
    if output:
        check_cube_path(output)

    scene = load_sources([source])
    if output and scene.sheets is not None:
        raise UserError(f"{cube} holds separate images, which one file cannot. Leave out -o, or name one cube.")
    study = BandStudy(scene)
    device = best_device() if selector.uses_gpu else "cpu"
    selection = study.select(selector, seed, seeds, device)
    console = plain_console(stderr=as_json)
    print_selection(selection, selector.supervised, console)
    if selector.quick and not full:
        console.print("That was the quick setting; --full trains as the paper does.", soft_wrap=True)
    if output:
        write_cube(output, scene, selection.bands)
        bare = output.suffix.lower() == ".npy" and scene.wavelengths
        console.print(f"Wrote {output}" + (", which cannot hold wavelengths" if bare else ""), soft_wrap=True)
    if plot:
        figure = band_figure(selection.bands, study.curves.mean, study.curves.entropy, scene.wavelengths)
        figure.savefig(content := BytesIO(), format=plot.suffix[1:].lower(), dpi=150)
        write_output(plot, content.getvalue())
        console.print(f"Wrote {plot}", soft_wrap=True)
    if as_json:
        print_json(asdict(selection))
