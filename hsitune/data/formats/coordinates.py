"""Coordinates as people type them: the names of their columns, and their numbers."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import product

# For each kind, the words for its x and for its y. The later ones may also name something else.
_WORDS = {
    "degrees": (
        "longitude lon long lng lngt longitud longitudine längengrad lengtegraad boylam долгота 经度 經度 経度 경도 "
        "londeg länge laenge długość",
        "latitude lat latitud latitudine breitengrad breedtegraad enlem широта 纬度 緯度 위도 latdeg breite szerokość",
    ),
    "map": (
        "easting eastings ostwert rechtswert utme utmx xutm mapx east este est ost e",
        "northing northings nordwert hochwert utmn utmy yutm mapy north norte nord n",
    ),
    "xy": ("x xcoord xpos xcoordinate x坐标 x座標", "y ycoord ypos ycoordinate y坐标 y座標"),
    "pixels": (
        "column col columns cols spalte colonne columna coluna столбец 列 列号 pixelx filex imagex px samp sample",
        "row rows zeile ligne fila linha строка 行 行号 pixely filey imagey py line",
    ),
}
_PREFIXES = ("pixel", "px", "pix", "file", "image", "img")
_PLAIN = ("longitude", "latitude", "lon", "lat", "easting", "northing")  # whatever words go with them
_FILLER = re.compile(
    r"(c|k)oord\w*|coor|point|pt|pos(ition)?|cent(er|re|roid)|utm|map|gps|gnss|wgs|epsg|nad|etrs|dd|dms|deg(rees)?|dec"
    r"|decimal|m|meters|metres|ft|index|idx|id|no|nr|num(ber)?|proj|geo(gr)?|location|plot|site|zone|\d+[ns]?"
)
_ANGLE = re.compile(
    r"([NSEW]?) ?(-?)(\d+(?:[.,]\d+)?) ?[°ºo˚d: ]? ?"
    r"(?:(\d+(?:[.,]\d+)?) ?['′’m: ]? ?(?:(\d+(?:[.,]\d+)?) ?[\"'′”s]*)?)? ?([NSEW]?)"
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


def find_pair(cells: Sequence[str], located: bool) -> tuple[str, int, int] | None:
    """If this is a header: the kind of its coordinates, and the places of x and y."""
    exact = [_word(cell) for cell in cells[:1000]]
    loose = [next((part for part in word.split() if part in _PLAIN), word) for word in exact]
    for words, kind in product((exact, loose), _WORDS if located else ("pixels", "xy", "map", "degrees")):
        best = (next((word for word in axis.split() if word in words), None) for axis in _WORDS[kind])
        places = ([place for place, word in enumerate(words) if word == chosen] for chosen in best)
        if pairs := list(product(*places)):  # R writes its row numbers under X
            x, y = min(pairs, key=lambda pair: abs(pair[0] - pair[1]))
            return kind, x, y
    return None


def _word(heading: str) -> str:
    """Such as `lat` for `GPS_Lat (WGS 84)`."""
    heading = re.sub(r"[(\[].*", "", unicodedata.normalize("NFKC", heading[:100]))
    words = re.findall(r"[^\W\d_]+|\d+[ns]?", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    kept = [word for word in words if not _FILLER.fullmatch(word)]
    if len(kept) == 2 and (plain := [word for word in kept if word not in _PREFIXES]) != kept and plain:
        return f"pixel{plain[0]}" if plain[0] in ("x", "y") else plain[0]
    if len(kept) == 2 and len(long := [word for word in kept if word not in ("x", "y", "n", "s", "e", "w")]) == 1:
        return long[0]
    return " ".join(kept)


def decimal_marks(cells: Sequence[str], whole: bool) -> str:
    """The marks that start a fraction in these cells. The other, if any, groups thousands."""
    for cell in cells:
        if len(marks := re.findall(r"[.,]", cell)) > 1 and re.fullmatch(r"[-+\d.,]+", cell):
            return marks[-1] if marks[-1] != marks[0] else ".,".replace(marks[0], "")
    marked = [cell for cell in cells if "." in cell or "," in cell]
    return "" if whole and len(marked) < len(cells) and all(map(_THOUSANDS.fullmatch, marked)) else ".,"


def number(cell: str, marks: str, angle: bool) -> float:
    """Raises ValueError. An `angle` may have minutes, seconds and a hemisphere."""
    text = " ".join(unicodedata.normalize("NFKC", cell).replace("−", "-").lstrip("'").split())
    if angle and len(text) < 60 and re.search(r"[^-+\d.,e]", text) and (match := _ANGLE.fullmatch(text)):
        degrees, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.group(3, 4, 5))
        if max(minutes, seconds) <= 60 and not (match[4] and degrees % 1):
            return (degrees + minutes / 60 + seconds / 3600) * (-1 if {*match.group(1, 2, 6)} & {"S", "W", "-"} else 1)
    groups = "".join(mark for mark in ".," if mark not in marks)
    text = re.sub(rf"(?<=\d)[ '’{groups}](?=\d{{3}}(?!\d))", "", text.removesuffix("m").strip())
    if any(mark in text for mark in groups) or not abs(value := float(text.replace(",", "."))) < 1e15 or "_" in text:
        raise ValueError(cell)
    return value
