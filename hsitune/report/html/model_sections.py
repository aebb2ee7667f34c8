"""The report's sections on the scene and on the winner."""

import io
from collections.abc import Iterator

import numpy as np

from hsitune.data.colours import Colour, class_colours
from hsitune.data.splits.split import FIRST_FOLD, TEST, TRAIN, VALIDATION
from hsitune.methods.selectors.base import Selector
from hsitune.report.band_plot import band_figure
from hsitune.report.comparison import printed_tables, rows
from hsitune.report.html.images import in_place, listed, named
from hsitune.report.html.record import Record
from hsitune.report.html.section import Figure, Section, coloured, picture
from hsitune.report.html.svg import Series, chart, css, matrix
from hsitune.report.tables import Cell, Measure, Table
from hsitune.study.preview import finalist_file, preview_stride
from hsitune.study.result import Finalist, Result

SET_COLOURS = {TRAIN: (0, 73, 140), VALIDATION: (230, 159, 0), TEST: (190, 190, 190)}
MOST_MAPS = 48


def _map(record: Record, finalist: Finalist, name: str, caption: str) -> Figure:
    return picture(
        name, coloured(np.load(finalist_file(record.folder, finalist, ".npy")), record.preview.colours), caption
    )


def scene(record: Record) -> Iterator[Section]:
    preview, result = record.preview, record.result
    waves = preview.wavelengths
    shown = ", ".join(f"{waves[band]:.0f}" if waves else str(band) for band in preview.shown)
    figures = [
        picture(
            "false-colour", preview.picture, f"False colour: {shown} nm" if waves else f"False colour: bands {shown}"
        ),
        picture("labels", coloured(preview.labels, preview.colours), "Labels"),
    ]
    if result:
        tested = " as tested, before its refit on every label" * result.refitted
        figures.append(_map(record, result.best, "map", f"The winner's map{tested}"))
    text = "{:,} × {:,} pixels and {} bands".format(*preview.shape)
    if preview.images:
        text = f"{len(preview.images):,} images of {preview.shape[2]} bands, side by side or, if they adjoin, in place"
    if (stride := preview_stride((preview.shape[0], preview.shape[1]))) > 1:
        text += f", shown at one pixel in {stride} each way"
    figures = [named(figure, preview) for figure in figures]
    legend = [(title, preview.colours[id_]) for id_, title in preview.titles.items()]
    yield Section("Map" if result else "Scene", f"{text}. {preview.credit}", figures, legend=legend, layout="scenes")


def _sets(record: Record, text: str, figures: list[Figure], sets: dict[int, tuple[str, Colour]]) -> Section:
    preview, colours = record.preview, {role: colour for role, (_, colour) in sets.items()}
    figures = [*(named(figure, preview) for figure in figures), *in_place(preview, colours)]
    titles = {role: title for role, (title, _) in sets.items()} | {
        TRAIN: "training",
        VALIDATION: "validation",
        TEST: "test",
    }
    return Section("Split", text, figures, list(listed(preview, titles)), list(sets.values()), layout="scenes")


def _folds(record: Record) -> Section:
    counts = record.preview.split
    colours = class_colours(np.arange(1, counts["folds"] + 1), {})
    drawn = coloured(record.preview.sets, {FIRST_FOLD + fold - 1: colour for fold, colour in colours.items()})
    text = (
        f"Protocol nested: {counts['test']:,} pixels in {counts['folds']} folds. Each fold is scored by the models "
        "that the other folds trained and chose. The registered model then learns from them all."
    )
    sets = {FIRST_FOLD + fold - 1: (f"fold {fold}", colour) for fold, colour in colours.items()}
    return _sets(record, text, [picture("split", drawn, "The folds")], sets)


def split(record: Record) -> Iterator[Section]:
    preview, counts = record.preview, record.preview.split
    if preview.spec["split"]["protocol"] == "nested":
        yield _folds(record)
        return
    if counts["folds"] == 1:
        titles = {
            TRAIN: f"{counts['train'] - counts['validation']:,} to train trials on",
            VALIDATION: f"{counts['validation']:,} to validate them on",
        }
    else:
        titles = {TRAIN: f"{counts['train']:,} to train and validate on, in {counts['folds']} folds"}
    titles[TEST] = f"{counts['test']:,} to test on"
    figures = [picture("split", coloured(preview.sets, SET_COLOURS), "The sets")]
    if record.result:
        mapped = np.load(finalist_file(record.folder, record.result.best, ".npy"))
        # In a thinned picture a cell's label and its prediction may come from different pixels.
        if mapped.shape == tuple(preview.shape[:2]):
            verdicts = (preview.sets == TEST) * (1 + (mapped != preview.labels))
            colours = {1: SET_COLOURS[TEST], 2: (160, 40, 0)}
            figures.append(picture("errors", coloured(verdicts, colours), "Test pixels, dark where the map is wrong"))
    text = f"Protocol {preview.spec['split']['protocol']}. The search saw no test label."
    text += " This is the first of several splits." * any(group["split"] for group in preview.groups)
    yield _sets(record, text, figures, {role: (title, SET_COLOURS[role]) for role, title in titles.items()})


def classes(record: Record) -> Iterator[Section]:
    if not (result := record.result):
        return
    body: list[list[Cell]] = []
    for row in result.test.classes:
        shares = [Measure(100 * value, None, 1) if row.pixels else "-" for value in (row.precision, row.recall, row.f1)]
        body.append([row.id, row.name + " (within-field)" * (row.id in result.split.within_field), row.pixels, *shares])
    text = "On the test pixels. Precision is the user's accuracy, and recall the producer's."
    if result.split.within_field:
        text += " A within-field class was tested on a field that it was also trained on."
    headings = ["class", "name", "pixels", "precision (%)", "recall (%)", "F1 (%)"]
    yield Section("Classes", text, tables=[Table("", headings, body)])

    ids = [row.id for row in result.test.classes]
    drawn = matrix(result.test.confusion, ids, [f"{row.id} {row.name}".strip() for row in result.test.classes])
    yield Section("Confusion matrix", "Test pixels, shaded by their share of the row.", [Figure("confusion", drawn)])


def features(record: Record) -> Iterator[Section]:
    if not (embedding := record.embedding) or not record.result:
        return
    series = []
    for place, id_ in enumerate(np.unique(embedding.labels).tolist()):
        points = embedding.points[embedding.labels == id_]
        x, y = points[np.abs(points - np.median(points, 0)).sum(1).argmin()].tolist()
        colour, title = css(record.preview.colours[id_]), record.preview.titles[id_]
        series.append(Series(points.tolist(), title, place, colour=colour, notes=[(x, y, str(id_))]))
    text = f"A t-SNE of {embedding.source}{_whose(record.result)}, for {len(embedding.labels):,} test pixels. "
    text += "Classes that mix here are hard to tell apart. Distances between clusters mean little."
    if record.result.refitted or record.result.split.protocol == "nested":
        text += " This model has since been refitted on those pixels too."
    yield Section("Features", text, [Figure("t-sne", chart(series, "t-SNE", "", (820, 520), axes=False))])


def _whose(result: Result) -> str:
    return f" in trial {result.best.trial}, the winner's leading member" * (len(result.best.members) > 1)


def bands(record: Record) -> Iterator[Section]:
    if not (model := record.model) or not (result := record.result):
        return
    reducer, preview = model.members[0].reduce, record.preview
    if not isinstance(reducer, Selector):
        return
    chosen = [model.sensor.kept[place] for place in reducer.selected]
    waves = preview.wavelengths
    listed = ", ".join(f"{band} ({waves[band]:.0f} nm)" if waves else str(band) for band in chosen)
    figures = []
    if record.thorough and preview.curves.size:
        band_figure(chosen, preview.curves[0], preview.curves[1], waves).savefig(
            content := io.BytesIO(), format="png", dpi=100
        )
        figures.append(Figure("bands", content.getvalue(), "Over the scene's mean spectrum and each band's entropy"))
    yield Section("Chosen bands", f"Counted from 0, {reducer.name} chose{_whose(result)}: {listed}.", figures)


def comparison(record: Record) -> Iterator[Section]:
    if not (result := record.result) or not result.comparison:
        return
    groups = rows(result)
    text = "Each group's best trial on validation, refitted and tested. Test scores never decide what is registered."
    if (repeats := max(len(group.repeats) for group in groups)) > 1:
        text += f" Mean ± deviation over {repeats} splits; the maps are from the first."
    if len(groups) > MOST_MAPS:
        text += f" The maps are those of the {MOST_MAPS} best groups on validation."
        groups = sorted(groups, key=lambda group: -group.repeats[0].finalist.validation[record.objective])[:MOST_MAPS]
    maps = [
        _map(record, group.repeats[0].finalist, "", f"{group.title}: OA {group.repeats[0].test.oa:.2%}")
        for group in groups
    ]
    tables = sorted(printed_tables(result, width=7), key=lambda table: table.headings[0] == "class")
    yield Section("Comparison", text, maps, tables, layout="gallery", tables_first=True)
