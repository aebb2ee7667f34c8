"""The report's sections on the split and on the winner."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hsitune.data.colours import Colour, class_colours
from hsitune.data.splits.split import FIRST_FOLD, TEST, TRAIN, VALIDATION
from hsitune.methods.selectors.base import Selector
from hsitune.report.comparison import printed_tables, rows
from hsitune.report.html.frame import plain_frame
from hsitune.report.html.images import in_place, listed
from hsitune.report.html.map_sections import band_axis, by_band, over_scene
from hsitune.report.html.record import Record
from hsitune.report.html.section import Figure, Section, coloured, picture
from hsitune.report.html.svg import INK, Series, chart, css, matrix
from hsitune.report.tables import Cell, Measure, Table
from hsitune.study.preview import finalist_file
from hsitune.study.result import Finalist, Result

SET_COLOURS = {TRAIN: (0, 73, 140), VALIDATION: (230, 159, 0), TEST: (165, 165, 165)}
MOST_MAPS = 48


def _sets(record: Record, text: str, caption: str, sets: dict[int, tuple[str, Colour]]) -> Section:
    preview, colours = record.preview, {role: colour for role, (_, colour) in sets.items()}
    figure = over_scene(preview, "split", preview.sets, colours, caption, list(sets.values()))
    titles = {role: title for role, (title, _) in sets.items()}
    titles |= {TRAIN: "training", VALIDATION: "validation", TEST: "test"}
    return Section("Split", text, [figure, *in_place(preview, colours)], list(listed(preview, titles)), "scenes")


def _folds(record: Record) -> Section:
    counts = record.preview.split
    colours = class_colours(np.arange(1, counts["folds"] + 1), {})
    text = (
        f"Protocol nested: {counts['test']:,} pixels in {counts['folds']} folds. Each fold is scored by the models "
        "that the other folds trained and chose. The registered model then learns from them all."
    )
    sets = {FIRST_FOLD + fold - 1: (f"fold {fold}", colour) for fold, colour in colours.items()}
    return _sets(record, text, "The folds", sets)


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
    text = f"Protocol {preview.spec['split']['protocol']}. The search saw no test label."
    text += " This is the first of several splits." * any(group["split"] for group in preview.groups)
    yield _sets(record, text, "The sets", {role: (title, SET_COLOURS[role]) for role, title in titles.items()})


def classes(record: Record) -> Iterator[Section]:
    if not (result := record.result):
        return
    body: list[list[Cell]] = []
    for row in result.test.classes:
        shares = [Measure(100 * value, None, 1) if row.pixels else "-" for value in (row.precision, row.recall, row.f1)]
        mark = " (within-field)" * (row.id in result.split.within_field)
        body.append([f"{row.id} {row.name}".strip() + mark, f"{row.pixels:,}", *shares])
    text = (
        "On the pixels behind the score. Precision (the user's accuracy) is how much of what is mapped as a class is "
        "right, and recall (the producer's) how much of the class was found."
    )
    if result.split.within_field:
        text += " A within-field class was tested on a field that it was also trained on."
    headings = ["class", "pixels", "precision (%)", "recall (%)", "F1 (%)"]
    yield Section("Classes", text, tables=[Table("", headings, body)])

    ids = [row.id for row in result.test.classes]
    drawn = matrix(result.test.confusion, ids, [f"{row.id} {row.name}".strip() for row in result.test.classes])
    text = "What each class was mapped as, in pixels, shaded by their share of the row."
    yield Section("Confusion matrix", text, [Figure("confusion", drawn)], layout="matrix")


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
    yield Section("Features", text, [Figure("t-sne", chart(series, "t-SNE", "", 320, axes=False))])


def _whose(result: Result) -> str:
    if result.distillation and result.distillation.kept:
        return ", the small model that the winner taught"
    return f" in trial {result.best.trial}, the winner's leading member" * (len(result.best.members) > 1)


def bands(record: Record) -> Iterator[Section]:
    if not (model := record.model) or not (result := record.result):
        return
    reducer, preview = model.members[0].reduce, record.preview
    if not isinstance(reducer, Selector):
        return
    chosen = [model.sensor.kept[place] for place in reducer.selected]
    centres, axis = band_axis(preview)
    listed = ", ".join(f"{band} ({centres[band]:.0f} nm)" if preview.wavelengths else str(band) for band in chosen)
    figures, (mean, entropy) = [], preview.curves
    for name, title, curve in (("bands", "mean value", mean), ("band-entropy", "entropy (nats)", entropy)):
        if np.isfinite(curve).any():
            whole = Series(by_band(preview, curve), "the scene", line=True, marks=False, colour=INK)
            marked = Series([(centres[band], float(curve[band])) for band in chosen], "chosen", colour="#D55E00")
            figures.append(Figure(name, chart([whole, marked], axis, title)))
    yield Section("Chosen bands", f"Counted from 0, {reducer.name} chose{_whose(result)}: {listed}.", figures)


def _small_map(record: Record, finalist: Finalist, caption: str) -> Figure:
    preview, ids = record.preview, np.load(finalist_file(record.folder, finalist, ".npy"))
    frame = replace(plain_frame(preview, ids.shape, preview.stride), boxes=[])
    return picture("", coloured(ids, preview.colours), caption, (), frame)


def comparison(record: Record) -> Iterator[Section]:
    if not (result := record.result) or not result.comparison:
        return
    groups = rows(result)
    text = "Each group's best trial on validation, refitted and tested. Test scores never decide what is registered."
    if (repeats := max(len(group.repeats) for group in groups)) > 1:
        text += f" Mean ± deviation over {repeats} repeats, each with its own split and seed; the maps are the first's."
    if len(groups) > MOST_MAPS:
        text += f" The maps are those of the {MOST_MAPS} best groups on validation."
        groups = sorted(groups, key=lambda group: -group.repeats[0].finalist.validation[record.objective])[:MOST_MAPS]
    maps = [
        _small_map(record, group.repeats[0].finalist, f"{group.title}: OA {group.repeats[0].test.oa:.2%}")
        for group in groups
    ]
    tables = sorted(printed_tables(result, width=7), key=lambda table: table.headings[0] == "class")
    yield Section("Comparison", text, maps, tables, layout="gallery", tables_first=True)
