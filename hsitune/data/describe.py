"""What a file holds, as plain values and as text."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data.cubes import open_cube
from hsitune.data.formats import archives, containers, envi, gdal, roi, vectors
from hsitune.data.formats.detect import CONTAINERS, VECTORS, File, locate, reading
from hsitune.data.formats.text import check_encoding
from hsitune.data.grid import crs_name, describe_grid
from hsitune.data.label_files.reading import inspected_labels
from hsitune.data.labels import Labels, class_sizes
from hsitune.data.scene import Scene
from hsitune.data.survey import spans

_SAMPLED_VALUES = 20_000_000
_SHOWN_VALUES = 12


def describe(name: str | Path, axes: str | None = None, encoding: str | None = None) -> dict[str, Any]:
    """`kind` is cube, labels, raster (one band of measurements), vector or container."""
    file, encoding = locate(name), encoding and check_encoding(encoding)
    facts: dict[str, Any] = {"file": str(file), "format": file.format}
    with reading(file.path):
        if file.format in VECTORS:
            return facts | _vector(file, encoding)
        if file.format == "ENVI ROI":
            labels = roi.read(file.path, encoding=encoding)
            return facts | {"shape": labels.ids.shape} | _classes(labels)
        found = containers.variables(file) if file.format in CONTAINERS else []
        if found:
            facts["variables"] = [{"name": each.name, "shape": each.shape, "dtype": each.dtype} for each in found]
        try:
            product, scene = open_cube(file, axes)
        except containers.Unclear as unclear:
            if file.key or len(found) < 2:
                raise
            return facts | {"kind": "container", "notes": [str(unclear)]}
        if product:
            facts.pop("variables", None)  # a product may have hundreds
        return facts | {"format": product or _format(file)} | _raster(file, scene, encoding)


def _format(file: File) -> str:
    if file.format != "raster":
        return file.format
    if not file.path.is_file() or archives.is_archive(file.path):
        return "archive" if file.path.is_file() else "folder"
    return "ENVI" if envi.find(file.path) else gdal.driver_of(envi.data_file(file.path))


def _raster(file: File, scene: Scene, encoding: str | None) -> dict[str, Any]:
    grid = scene.georeference
    facts: dict[str, Any] = {
        "kind": "cube" if scene.bands > 1 else "raster",
        "shape": scene.cube.shape,
        "dtype": scene.cube.dtype.name,
        "grid": describe_grid(scene),
        "crs": crs_name(grid.crs) if grid and grid.crs else None,
        "transform": grid and grid.transform,
        "wavelengths": scene.wavelengths,
        "bad_bands": scene.bad_bands,
        "nodata": scene.nodata if scene.nodata is None or math.isfinite(scene.nodata) else str(scene.nodata),
        "scale": scene.scale,
        "offset": scene.offset,
        "notes": scene.notes,
    }
    if file.path.is_file() and (labels := inspected_labels(file, scene, encoding)):
        return facts | _classes(labels, scene.notes)
    return facts | _values(scene)


def _values(scene: Scene) -> dict[str, Any]:
    """The range and the gaps; for a large cube, over three strips."""
    rows, columns, bands = scene.cube.shape
    height = max(1, _SAMPLED_VALUES // (3 * columns * bands))
    runs = [slice(top, top + height) for top in (rows * sixths // 6 - height // 2 for sixths in (1, 3, 5))]
    runs = [slice(None)] if 3 * height + 3 >= rows else runs
    values = np.concatenate([scene.measured(run) for run in runs]).reshape(-1, bands)
    missing = np.isnan(values)
    low, high = values.min(0, where=~missing, initial=np.inf), values.max(0, where=~missing, initial=-np.inf)
    empty = missing.all(0)
    ends = scene.units.apply(np.stack([low, high]))[:, ~empty]
    return {
        "range": None if empty.all() else (float(low.min()), float(high.max())),
        "physical_range": (float(ends.min()), float(ends.max())) if ends.size and scene.states_units else None,
        "empty_bands": np.flatnonzero(empty).tolist(),
        "constant_bands": np.flatnonzero(low == high).tolist(),
        "nodata_share": 1.0 if empty.all() else float(missing[:, ~empty].any(1).mean()),
        "sampled_rows": len(values) // columns,
    }


def _classes(labels: Labels, notes: tuple[str, ...] = ()) -> dict[str, Any]:
    classes = [
        {"id": number, "name": labels.names.get(number), "colour": labels.colours.get(number), "pixels": count}
        for number, count in class_sizes(labels.ids).items()
    ]
    return {"kind": "labels", "classes": classes, "notes": notes + labels.notes}


def _vector(file: File, encoding: str | None) -> dict[str, Any]:
    import shapely

    layer = vectors.read_layer(file, encoding)
    likely = layer.class_fields
    fields = [
        {
            "name": name,
            "distinct": layer.distinct(name),
            "commonest": dict(Counter(str(value) for value in values if value is not None).most_common(_SHOWN_VALUES)),
        }
        for name, values in layer.fields.items()
    ]
    return {
        "kind": "vector",
        "shapes": dict(Counter(shape.geom_type if shape else "empty" for shape in layer.shapes)),
        "crs": layer.crs and crs_name(layer.crs),
        "bounds": [bound for bound in shapely.total_bounds(layer.shapes).tolist() if math.isfinite(bound)],
        "fields": fields,
        "class_field": likely[0] if len(likely) == 1 else None,
        "notes": layer.notes,
    }


def as_text(facts: dict[str, Any]) -> str:
    lines = [f"{facts['file']}: {facts['kind']} ({facts['format']})"]

    def add(title: str, *entries: object) -> None:
        for place, entry in enumerate(entry for entry in entries if entry not in (None, "")):
            lines.append(f"  {'' if place else title:<16}{entry}")

    def size(shape: list[int]) -> str:
        return " × ".join(map(str, shape))

    if facts.get("format") != "npy":
        add("Variables", *(f"{v['name']}: {size(v['shape'])} {v['dtype']}" for v in facts.get("variables", ())))
    add("Shape", f"{size(facts.get('shape', []))} {facts.get('dtype', '')}".strip())
    add("Grid", facts.get("grid", facts.get("crs")))
    if centres := facts.get("wavelengths"):
        add("Wavelengths", f"{min(centres):g} to {max(centres):g} nm")
    add("No-data value", facts.get("nodata"))
    for name in ("scale", "offset"):
        if each := np.ravel(facts.get(name) or ()).tolist():
            add(name.capitalize(), f"{each[0]:g}" if len(each) == 1 else f"{min(each):g} to {max(each):g}, by band")
    for kind in ("bad", "empty", "constant"):
        add(f"{kind.capitalize()} bands", spans(set(facts.get(f"{kind}_bands", ()))))
    if facts.get("range"):
        sample = f" (in {facts['sampled_rows']} rows)" if facts["sampled_rows"] < facts["shape"][0] else ""
        add("Values", f"{facts['range'][0]:g} to {facts['range'][1]:g}{sample}")
        if physical := facts["physical_range"]:
            add("Physical values", f"{physical[0]:g} to {physical[1]:g}{sample}")
        add("No-data pixels", f"{facts['nodata_share']:.1%}{sample}")
    add(
        "Classes",
        *(f"{c['id']:<5}{c['pixels']:>10,} pixels  {c['name'] or ''}".rstrip() for c in facts.get("classes", ())),
    )
    add("Shapes", *(f"{count:,} {kind}" for kind, count in facts.get("shapes", {}).items()))
    add(
        "Fields",
        *(f"{f['name']}: {f['distinct']} values ({', '.join(f['commonest'])})" for f in facts.get("fields", ())),
    )
    add("Class field", facts.get("class_field"))
    add("Notes", *facts.get("notes", ()))
    return "\n".join(lines)
