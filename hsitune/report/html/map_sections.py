"""The report's sections on the ground: the map, where to doubt it, its areas, the scene and its spectra."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import ndimage

from hsitune.data.colours import WHITE, Colour
from hsitune.data.labels import class_sizes
from hsitune.data.splits.split import TEST
from hsitune.report.band_plot import band_gaps
from hsitune.report.html.frame import map_frame, plain_frame
from hsitune.report.html.record import Record
from hsitune.report.html.section import Figure, Legend, Section, coloured, picture
from hsitune.report.html.svg import INK, Series, chart, css
from hsitune.report.tables import Cell, Table
from hsitune.study.preview import SPECTRA, SPREAD, Preview
from hsitune.study.views import PARTLY_WRONG, RIGHT, WRONG

# From each least percentage. The lightness falls with the confidence, so the order survives a grey print.
CONFIDENCE = {
    1: ("under 50%", (103, 0, 13)),
    50: ("50 to 70%", (230, 85, 13)),
    70: ("70 to 90%", (253, 190, 110)),
    90: ("90% or more", (205, 228, 240)),
}
VERDICTS = {
    RIGHT: ("right", "blue", (86, 180, 233)),
    PARTLY_WRONG: ("partly wrong", "orange", (230, 140, 0)),
    WRONG: ("wrong", "red", (170, 0, 0)),
}
DOT = 60  # a lone cell is drawn as about this part of the picture's longer side


def rounded(value: float) -> str:
    """To two significant digits."""
    digits = 1 - math.floor(math.log10(value)) if value else 0
    return f"{round(value, digits):,.{max(0, digits)}f}"


def _dotted(cells: np.ndarray) -> np.ndarray:
    """With the cells that stand alone, or nearly, grown into the empty ones around them."""
    if not (reach := min(max(cells.shape) // (2 * DOT), max(2, min(cells.shape) // 20))) or not cells.any():
        return cells
    groups, _ = ndimage.label(cells != 0, np.ones((3, 3)))
    if not (lone := (cells != 0) & (np.bincount(groups.ravel())[groups] <= 2 * reach)).any():
        return cells
    distance, nearest = ndimage.distance_transform_edt(~lone, return_indices=True)
    return np.where((cells == 0) & (distance < reach + 0.5), cells[tuple(nearest)], cells)


def over_scene(
    preview: Preview, name: str, cells: np.ndarray, colours: Mapping[int, Colour], caption: str, legend: Legend
) -> Figure:
    """Some of the preview's cells in colour, on a pale picture of the scene."""
    cells, pale = _dotted(cells), (255 - (255 - preview.picture.mean(-1, keepdims=True)) / 5).astype(np.uint8)
    rgb = np.where(cells[..., None] != 0, coloured(cells, colours), pale)
    return picture(name, rgb, caption, legend, plain_frame(preview, cells.shape, preview.stride))


def _thinning(stride: int) -> str:
    return f" It shows one pixel in {stride} each way." * (stride > 1)


def class_map(record: Record) -> Iterator[Section]:
    if not (drawn := record.map):
        return
    preview = record.preview
    frame, legend = map_frame(preview, drawn.ids.shape, drawn.stride), preview.legend
    legend += [("no data", WHITE)] * (not drawn.ids.all())
    caption = "The winner's map" + " as tested, before its refit on every label" * (not drawn.registered)
    text = "Each pixel's likeliest class." + _thinning(drawn.stride)
    text += " Images lie side by side or, if they adjoin, in place." * bool(preview.images)
    figure = picture("map", coloured(drawn.ids, preview.colours), caption, legend, frame)
    yield Section("Map", text, [figure], layout="map")


def _confidence(record: Record) -> Iterator[Figure]:
    if not (drawn := record.map) or drawn.confidence is None:
        return
    levels = np.digitize(drawn.confidence, list(CONFIDENCE))
    counts = np.bincount(levels.ravel(), minlength=len(CONFIDENCE) + 1)[1:]
    legend = [
        (f"{title} ({count / max(1, counts.sum()):.0%} of the map)", colour)
        for count, (title, colour) in zip(counts, CONFIDENCE.values(), strict=True)
    ]
    rgb = coloured(levels, {level: colour for level, (_, colour) in enumerate(legend, 1)})
    frame = plain_frame(record.preview, levels.shape, drawn.stride)
    yield picture("confidence", rgb, "Confidence: the darker, the less sure", legend, frame)


def _verdicts(record: Record) -> np.ndarray | None:
    """Format 1 kept none. Its map will do, unless a cell's label and its class may be of different pixels."""
    preview, views = record.preview, record.views
    if views.verdicts is None and views.ids is not None and preview.stride == 1 and (preview.sets == TEST).any():
        return (preview.sets == TEST) * np.where(views.ids == preview.labels, RIGHT, WRONG)
    return views.verdicts


def doubts(record: Record) -> Iterator[Section]:
    if not (result := record.result):
        return
    texts, figures, stride = [], list(_confidence(record)), record.preview.stride
    if figures:
        kind = "calibrated on held-out labels" if result.best.blend else "not calibrated"
        texts.append(f"Confidence is the probability that the model gives its answer, {kind}.")
        texts.append("It can be too high on ground unlike any label.")
    if (cells := _verdicts(record)) is None:
        texts.append("This study is from a release that kept no errors for a scene of its size.")
    else:
        kinds = [kind for verdict, kind in VERDICTS.items() if verdict != PARTLY_WRONG or (cells == verdict).any()]
        caption = "Errors: " + ", ".join(f"{word} where {title}" for title, word, _ in kinds)
        colours = {verdict: colour for verdict, (_, _, colour) in VERDICTS.items()}
        legend = [(title, colour) for title, _, colour in kinds]
        figures.append(over_scene(record.preview, "errors", cells, colours, caption, legend))
        wrong = result.split.test - int(np.trace(result.test.confusion))
        texts.append(f"Of the {result.split.test:,} pixels behind the score, {wrong:,} were wrong when held out.")
        texts += [f"Each cell of that picture holds {stride} × {stride} pixels."] * (stride > 1)
    yield Section("Confidence and errors", " ".join(texts), figures, layout="scenes")


def areas(record: Record) -> Iterator[Section]:
    if not (drawn := record.map) or not (sizes := class_sizes(drawn.ids)):
        return
    preview, cells = record.preview, sum(sizes.values())
    body: list[list[Cell]] = []
    for id_, title in preview.titles.items():
        share = sizes.get(id_, 0) / cells
        pixels = share * (preview.valid or cells * drawn.stride**2)
        body.append([title, rounded(pixels) if drawn.stride > 1 else f"{pixels:,.0f}", rounded(100 * share)])
        if preview.hectares:
            body[-1].append(rounded(pixels * preview.hectares))
    text = (
        "These are mapped pixels, errors included, with no-data left out. They are no estimate of the areas on the "
        "ground, which can differ severalfold for a small class: hsitune sample and hsitune area give those."
    )
    text += f" They are scaled up from one pixel in {drawn.stride} each way." * (drawn.stride > 1)
    text += " Ground that several images show may count more than once." * bool(preview.images and not preview.grid)
    headings = ["class", "mapped pixels", "share (%)", "about (ha)"][: len(body[0])]
    yield Section("Mapped areas", text, tables=[Table("", headings, body)])


def scene(record: Record) -> Iterator[Section]:
    preview = record.preview
    waves = preview.wavelengths
    shown = ", ".join(f"{waves[band]:.0f}" if waves else str(band) for band in preview.shown)
    caption = f"False colour: {shown} nm" if waves else f"False colour: bands {shown}"
    frame = plain_frame(preview, preview.labels.shape, preview.stride)
    figures = [
        picture("false-colour", preview.picture, caption, (), frame),
        over_scene(preview, "labels", preview.labels, preview.colours, "Labels", preview.legend),
    ]
    text = "{:,} × {:,} pixels and {} bands.".format(*preview.shape)
    if preview.images:
        text = f"{len(preview.images):,} images of {preview.shape[2]} bands, side by side or, if they adjoin, in place."
    yield Section("Scene", f"{text}{_thinning(preview.stride)} {preview.credit}", figures, layout="scenes")


def band_axis(preview: Preview) -> tuple[Sequence[float], str]:
    """Each band's place in a chart, and the axis's name."""
    return (preview.wavelengths, "wavelength (nm)") if preview.wavelengths else (range(preview.shape[2]), "band")


def by_band(preview: Preview, values: np.ndarray) -> list[tuple[float, float]]:
    """A curve's points, with NaN where it is to break."""
    centres = np.array(band_axis(preview)[0])
    gaps = band_gaps(centres)
    x, y = np.insert(centres, gaps, centres[gaps]), np.insert(values, gaps, np.nan)
    return list(zip(x.tolist(), y.tolist(), strict=True))


def spectra(record: Record) -> Iterator[Section]:
    preview = record.preview
    if preview.spectra is None or not np.isfinite(preview.spectra).any():
        return
    axis, reach = band_axis(preview)[1], (float(np.nanmin(preview.spectra)), float(np.nanmax(preview.spectra)))
    means, figures = [], []
    for place, ((id_, title), curves) in enumerate(zip(preview.titles.items(), preview.spectra, strict=True)):
        mean, low, high = (by_band(preview, curve) for curve in curves)
        colour = css(preview.colours[id_])
        means.append(Series(mean, title, place, line=True, marks=False, colour=colour))
        shade = Series(mean, marks=False, colour=colour, spread=(low, high))
        line = Series(mean, line=True, marks=False, colour=INK)
        figures.append(Figure("", chart([shade, line], axis, "value", 170, reach=reach), title))
    text = (
        f"The mean of up to {SPECTRA} labelled pixels a class, shaded from their {SPREAD[0]}th to their {SPREAD[1]}th "
        "percentile. Classes whose shades overlap everywhere are hard to tell apart. Gaps are bands that were left out."
    )
    together = Figure("spectra", chart(means, axis, "value", 170, reach=reach), "The means together")
    yield Section("Spectra", text, [*figures, together], layout="small")
