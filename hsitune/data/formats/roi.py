"""ENVI's text export of regions of interest."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsitune.data import limits
from hsitune.data.classes import merge_notes, number_names
from hsitune.data.formats.text import read_text
from hsitune.data.labels import Labels
from hsitune.errors import UserError


@dataclass
class _Region:
    name: str
    colour: tuple[int, int, int] | None = None
    count: int = 0


def read(path: Path, size: tuple[int, int] | None = None, encoding: str | None = None) -> Labels:
    """Regions become classes 1, 2, ... in the file's order. Those that share a name are one class."""
    if path.suffix.lower() == ".roi":
        raise UserError(f"{path} is ENVI's binary form of regions. Export them from ENVI as ASCII or as a Shapefile.")
    text, notes = read_text(path, limits.LABEL_TEXT_BYTES, encoding)
    regions, points, stated = _parse(path, text)
    if size and stated != size:
        raise UserError(
            f"The regions in {path} were drawn on {stated[0]} × {stated[1]} pixels (rows × columns), and the cube has "
            f"{size[0]} × {size[1]}. Export them from this cube."
        )
    limits.check_shape(path, (*stated, 1), 4)
    if len(points) != (expected := sum(region.count for region in regions)):
        raise UserError(f"{path} lists {len(points):,} points, and its headers count {expected:,}. Export it again.")
    lines, columns, rows = (np.array(points, np.int64).reshape(-1, 3) - (0, 1, 1)).T
    if (outside := (rows < 0) | (rows >= stated[0]) | (columns < 0) | (columns >= stated[1])).any():
        raise UserError(
            f"{path}, line {lines[outside][0]}: the point lies outside the image, whose X runs from 1 to {stated[1]} "
            f"and Y from 1 to {stated[0]}. Export the regions with pixel locations counted from 1."
        )
    numbers, names = number_names([region.name for region in regions])
    limits.check_classes(path, len(names))
    classes = np.repeat(numbers, [region.count for region in regions])
    ids = np.zeros(stated, np.int32)
    ids[rows, columns] = classes
    labelled, torn = np.count_nonzero(ids), ids[rows, columns] != classes
    ids[rows[torn], columns[torn]] = 0
    lost = labelled - np.count_nonzero(ids)
    notes += (f"{lost:,} pixels lie in regions of two classes, and are left unlabelled.",) if lost else ()
    colours = {number: region.colour for number, region in zip(numbers, regions, strict=True) if region.colour}
    notes += merge_notes(region.name for region in regions)
    return Labels(ids, names, colours, by_name=True, notes=notes)


def _parse(path: Path, text: str) -> tuple[list[_Region], list[tuple[int, int, int]], tuple[int, int]]:
    """The regions; each point's line, X and Y; and the image's rows and columns."""
    regions: list[_Region] = []
    points, size, place = [], None, 1
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip(" \t,")  # a spreadsheet pads short rows, and quotes those with a comma
        line = line[1:-1] if line[:1] == line[-1:] == '"' else line
        key, _, value = (part.strip() for part in line.lstrip(";").partition(":"))
        key = " ".join(key.lower().split())
        try:
            if not line.startswith(";") and not key.startswith(("id ", "id,", "file x")):
                if cells := line.replace(",", " ").split():
                    points.append((number, int(cells[place]), int(cells[place + 1])))
            elif key == "roi name":
                regions.append(_Region(value or f"Region {len(regions) + 1}"))
            elif key == "roi npts":
                regions[-1].count = int(np.uint32(value))
            elif key == "roi rgb value":
                red, green, blue = map(int, re.findall(r"\d+", value))
                regions[-1].colour = red, green, blue
            elif key == "file dimension":
                columns, rows = map(int, re.findall(r"\d+", value))
                size = rows, columns
            elif heading := re.match(r"(id[ ,]+)?(file )?x[ ,]+(file )?y\b", key):
                place = 1 if heading[1] else 0
            elif re.match(r"(id[ ,]+)?(map x|lat|b1)\b", key):
                raise UserError(f"{path} has no X and Y columns. Export the regions with their pixel locations.")
        except UserError:
            raise
        except (ValueError, IndexError, OverflowError):
            raise UserError(
                f"{path}, line {number}: {line.strip()[:60]!r} is neither a region's header nor a point with whole X "
                "and Y. Correct it, or start it with a semicolon."
            ) from None
    if size is None:
        raise UserError(f"{path} does not give its image's size. Add the line `; File Dimension: COLUMNS x ROWS`.")
    return regions, points, size
