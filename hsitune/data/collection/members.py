"""The cubes, or the label or LiDAR files, that a folder or a pattern stands for."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from hsitune.data.formats import archives, band_files, envi
from hsitune.data.formats.detect import SUFFIXES, cuts, reading
from hsitune.errors import UserError
from hsitune.files import user_path

_CUBES = {".tif", ".tiff", ".jp2", ".hdr", ".pix", ".flt", *envi.EXTENSIONS[1:], *archives.SUFFIXES, ".gz"}
_CUBES |= {".mat", ".npy", ".npz", ".h5", ".hdf5", ".he5", ".nc", ".nc4"}
_NOTES = {".txt", ".csv", ".tsv", ".xml", ".json", ".xlsx"}  # labels only where nothing else is
_LAYERS = (_CUBES | {".png", ".bmp", ".gif", ".asc", *SUFFIXES}) - _NOTES
_SIDECAR = re.compile(r"\.(aux(\.xml)?|ovr|msk|prj|wld|[tjp][fg]w|sta|enp|qml|qmd|dbf|shx|cpg)$|^thumbs\.db$", re.I)
_PROBED = 3


def cubes_in(name: object, beside: Collection[str] = (), even_one: bool = False) -> list[str] | None:
    """None if the name is of one cube: a file, a product's folder, or a file for each band.

    `beside` are files of labels and LiDAR, which may lie in the same folder.
    """
    paths, key, pattern = _matches(name)
    if not pattern and any(path.name.upper().endswith("METADATA.XML") for path in paths):
        return None
    cubes = _chosen(paths, _CUBES)
    if not (cubes or _chosen(paths, set(band_files.IMAGES))):
        cubes = [path for path in paths if path.is_dir() or pattern]
    cubes = [path for path in cubes if f"{path}{key}" not in beside] or [path for path in cubes if not _is_band(path)]
    probed = cubes[:: -(-len(cubes) // _PROBED) or 1]
    if 2 * sum(map(_is_band, probed)) >= len(probed) or (len(cubes) == 1 and not (pattern or even_one)):
        return None
    return [f"{path}{key}" for path in cubes]


def layers_in(name: object) -> list[str] | None:
    """None if the name is of one file."""
    paths, key, pattern = _matches(name)
    layers = _chosen(paths, _LAYERS) or _chosen(paths, _NOTES) or paths * pattern
    return [f"{path}{key}" for path in layers] or None


def path_of(name: object) -> Path:
    """Without any `:key`."""
    return next((Path(head) for head, _ in cuts(str(name)) if Path(head).exists()), Path(str(name)))


def short_names(paths: Sequence[Path]) -> list[str]:
    """The files' stems, led by as many of their folders as tell them apart."""
    stems = [path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem for path in paths]
    distinct = len({path.with_suffix("") for path in paths})
    for depth in range(max(len(path.parts) for path in paths)):
        names = [
            "-".join([*path.parts[1:-1][::-1][:depth][::-1], stem]) for path, stem in zip(paths, stems, strict=True)
        ]
        if len(set(names)) >= distinct:
            break
    times, unique = Counter[str](), []
    for name in names:
        times[name.lower()] += 1
        unique.append(name if times[name.lower()] == 1 else f"{name}~{times[name.lower()]}")
    return unique


def _matches(name: object) -> tuple[list[Path], str, bool]:
    """What is in the folder or matches the pattern, but hidden files and sidecars; any `:key`; and which it was."""
    for head, key in cuts(name) if isinstance(name, str) else ():
        with reading(path := user_path(head).absolute()):
            if path.is_file() or path.suffix.lower() in (".gdb", ".zarr", ".safe"):
                break
            root = next(folder for folder in (path, *path.parents) if folder.is_dir())  # whose name may hold brackets
            pattern = str(path.relative_to(root))
            found = root.iterdir() if root == path else root.glob(pattern) if re.search(r"[*?\[]", pattern) else ()
            shown = [each for each in found if not any(map(_is_hidden, each.relative_to(root).parts))]
        if shown := [each for each in shown if not _SIDECAR.search(each.name)]:
            return sorted(shown, key=lambda each: band_files.in_order(str(each))), key and f":{key}", root != path
    return [], "", False


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _chosen(paths: list[Path], suffixes: set[str]) -> list[Path]:
    """A header stands for its binary only if that is not among them."""
    files = [path for path in paths if path.suffix.lower() in suffixes]
    binaries = {each for path in files if path.suffix.lower() != ".hdr" for each in (path, path.with_suffix(""))}
    return [path for path in files if path.suffix.lower() != ".hdr" or path.with_suffix("") not in binaries]


def _is_band(path: Path) -> bool:
    with suppress(UserError):
        return path.suffix.lower() in (*band_files.IMAGES, ".hdr") and band_files.open_band(path).bands == 1
    return False
