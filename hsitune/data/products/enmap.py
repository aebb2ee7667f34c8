"""EnMAP L2A and L1C: an image in any of several formats, whose bands are described in the METADATA.XML beside it."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from hsitune.data import limits
from hsitune.data.formats import rasters
from hsitune.data.formats.detect import File, locate, reading
from hsitune.data.formats.metadata import calibration, nanometres, widths
from hsitune.data.scene import Scene
from hsitune.errors import UserError

NAME = "EnMAP"
_PART = re.compile(
    r"(.*?)(METADATA\.XML|SPECTRAL_IMAGE(_COG|_VNIR|_SWIR)?\.(TIFF?|JP2|BSQ|BIL|BIP|HDR))", re.IGNORECASE
)
_BAND = "wavelengthCenterOfBand", "GainOfBand", "OffsetOfBand"


def read(file: File, size: tuple[int, ...] | None) -> Scene | None:
    pair = None if file.key else _pair(file.path)
    if not pair:
        return None
    metadata, image = pair
    limits.check_bytes(metadata, metadata.stat().st_size, limits.METADATA_BYTES)
    with reading(metadata):
        root = ElementTree.parse(metadata).getroot()
        listed = root.findall(".//{*}bandCharacterisation/{*}bandID")
        listed.sort(key=lambda band: int(band.get("number", 0)))
        centres, gains, offsets = ([float(band.findtext(f"{{*}}{tag}") or 0) for band in listed] for tag in _BAND)
        fwhm = [float(band.findtext("{*}FWHMOfBand") or 0) for band in listed]
        spreads = [float(each.text or 1) for each in root.iterfind(".//{*}bandStatistics/{*}bandID/{*}stdDeviation")]
        background = float(text) if (text := root.findtext(".//{*}backgroundValue")) else None
    if not listed:  # another sensor's, named alike
        return None
    with reading(image):
        scene = rasters.read(locate(image))
    if not scene or scene.bands != len(listed):
        raise UserError(
            f"{metadata} describes {len(listed)} bands, and {image.name} has {scene.bands if scene else 'none'}. Give "
            "the L2A product as it was delivered, or move the image away from that file."
        )
    empty = [band for band, spread in enumerate(spreads) if not spread and any(spreads) and band < scene.bands]
    return replace(
        scene,
        wavelengths=nanometres(centres, "nm") or scene.wavelengths,
        fwhm=widths(fwhm, centres) or scene.fwhm,
        bad_bands=tuple(sorted({*scene.bad_bands, *empty})),
        nodata=background if scene.nodata is None else scene.nodata,
        **(calibration(gains, offsets, scene.bands) if any(gains) else {}),
    )


def _pair(path: Path) -> tuple[Path, Path] | None:
    """The metadata and the image, from either, or from a folder at most three above them."""
    if path.is_dir():
        files = [other for depth in range(3) for other in path.glob("*/" * depth + "*")]
    else:
        files = list(path.parent.iterdir()) if _PART.fullmatch(path.name) else []
    parts = {other: part for other in sorted(files) if (part := _PART.fullmatch(other.name)) and other.name[0] != "."}
    texts = [other for other, part in parts.items() if not part[4]]
    # An ENVI header stands for its binary, unless it is the one named.
    images = [other for other, part in parts.items() if part[4] and (part[4].lower() != "hdr" or other == path)]
    pairs = [
        (text, image)
        for text in texts
        for image in images
        if text.parent == image.parent and parts[text][1] in ("", parts[image][1])
        if path.is_dir() or path in (text, image)
    ]
    if len(pairs) > 1:
        raise UserError(f"{path} has {len(pairs)} spectral images, such as {pairs[0][1].name}. Name one L2A image.")
    if not pairs and any(text == path or path.is_dir() for text in texts if text.name.upper().startswith("ENMAP")):
        raise UserError(f"{texts[0]} has no SPECTRAL_IMAGE beside it. Put the product's image in that folder.")
    return pairs[0] if pairs else None
