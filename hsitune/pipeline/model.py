"""A fitted model: from a raw cube to a map of the user's class ids."""

import hashlib
import json
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from hsitune import cards
from hsitune.data.admission import Admission, Remedies, admit
from hsitune.data.appearance import Appearance
from hsitune.data.image import Image
from hsitune.data.labels import map_nodata
from hsitune.data.merging import Groups
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.errors import UserError
from hsitune.files import user_path
from hsitune.kernels.threads import abreast
from hsitune.methods.base import STAGES
from hsitune.methods.plugins import load_plugin, plugin_sources
from hsitune.methods.storage import dump_method, load_method
from hsitune.pipeline.archive import reading_archive, write_archive
from hsitune.pipeline.blend import Blend
from hsitune.pipeline.pipeline import Pipeline
from hsitune.workspace import check_format

FORMAT = 2
TILE_VALUES = 12_000_000
TRAINED_ON = "trained-on.safetensors"
APPEARANCE = "appearance.safetensors"
EXPORTED_FROM = "exported-from.txt"
NONE_SEEN = np.zeros(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Tile:
    """A part of a scene to classify, read with the margin that the model needs."""

    rows: slice  # in the scene
    columns: slice
    image: Image
    wanted: np.ndarray  # over `rows` × `columns`: valid, and asked for
    margin: tuple[int, int]  # where that area starts in `image`

    @property
    def pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """The wanted pixels' rows and columns in `image`, row by row."""
        rows, columns = np.nonzero(self.wanted)
        return rows + self.margin[0], columns + self.margin[1]


@dataclass(eq=False)
class Model:
    """A blend of its members' probabilities. With none, as in format 1, their plain mean."""

    sensor: Sensor
    classes: tuple[int, ...]
    members: list[Pipeline]
    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    trained_on: np.ndarray = field(default_factory=NONE_SEEN.copy)  # its training pixels' fingerprints
    blend: Blend | None = None
    origin: str = ""  # where it was loaded from: models:/NAME/VERSION, or a file
    exported_from: str = ""  # of a file: the registered version that it holds
    appearance: Appearance | None = None  # of its training scenes
    joined: Groups = field(default_factory=dict)  # the labels' classes that were merged into each of its own
    ids_only: bool = False  # then `classify` gives probabilities that are right only in which is the largest

    @property
    def window(self) -> int:
        return max(member.window for member in self.members)

    @property
    def nodata(self) -> int:
        """0, unless that is a class."""
        return map_nodata(self.classes)

    @property
    def plugins(self) -> list[str]:
        """The text of those that its members need."""
        return plugin_sources([type(method) for member in self.members for method in member.stages])

    @property
    def networks(self) -> list[Any]:
        if not any(member.model.uses_gpu for member in self.members):
            return []  # without importing torch
        from hsitune.methods.networks.base import Network

        return [member.model for member in self.members if isinstance(member.model, Network)]

    def move_to_card(self) -> None:
        """Its networks, if this machine has a GPU that works."""
        for network in self.networks:
            network.device = cards.best_device()
            network.module.to(network.device)

    def admit(self, cube: Any, lidar: np.ndarray | None = None, **remedies: Any) -> Admission:
        """An array (rows × columns × bands) or a scene as the model is to read it, or a refusal.

        The remedies are `gain`, `adapt` and `force`. A bare array is in the training file's stored units.
        """
        scene, asked = as_scene(cube, lidar), Remedies(**remedies)
        if not isinstance(cube, Scene):
            asked = replace(asked, gain=asked.gain or 1)
        return admit(self.sensor, self.appearance, scene, asked)

    def _admitted(self, cube: Any, lidar: np.ndarray | None, remedies: dict[str, Any]) -> Scene:
        admission = self.admit(cube, lidar, **remedies)
        for note in admission.notes:
            warnings.warn(note, stacklevel=3)
        return admission.scene

    def predict(self, cube: Any, lidar: np.ndarray | None = None, **remedies: Any) -> np.ndarray:
        """Class ids for what `admit` takes, whose notes become warnings. No-data is `nodata`."""
        scene = self._admitted(cube, lidar, remedies)
        ids = np.full(scene.size, self.nodata, np.int32)
        for tile, found in replace(self, ids_only=True).classified(self.tiles(scene)):
            ids[tile.rows, tile.columns][tile.wanted] = self.ids(found)
        return ids

    def predict_proba(self, cube: Any, lidar: np.ndarray | None = None, **remedies: Any) -> np.ndarray:
        """Rows × columns × `classes`. No-data is NaN."""
        scene = self._admitted(cube, lidar, remedies)
        probabilities = np.full((*scene.size, len(self.classes)), np.nan, np.float32)
        for tile, found in self.classified(self.tiles(scene)):
            probabilities[tile.rows, tile.columns][tile.wanted] = found
        return probabilities

    def unfamiliarity(self, tile: Tile) -> np.ndarray:
        """Of the tile's wanted pixels, row by row. Above 1, the training scenes held no such ground; NaN is unknown."""
        spectra = tile.image.values[tile.pixels]
        return self.appearance.unfamiliarity(spectra) if self.appearance else np.full(len(spectra), np.nan, np.float32)

    def ids(self, probabilities: np.ndarray) -> np.ndarray:
        return np.array(self.classes, np.int32)[probabilities.argmax(-1)]

    def tile_side(self, scene: Scene) -> int:
        return max(2 * self.window, math.isqrt(TILE_VALUES // max(scene.bands, len(self.classes), 48)))

    def windows(
        self, scene: Scene, where: np.ndarray | None = None, side: int | None = None
    ) -> list[tuple[slice, slice]]:
        """The rows and columns of each tile, row by row; with a mask, only of the tiles that it touches."""
        side = side or self.tile_side(scene)
        spans = ([slice(start, min(start + side, length)) for start in range(0, length, side)] for length in scene.size)
        return [(rows, columns) for rows, columns in product(*spans) if where is None or where[rows, columns].any()]

    def tiles(self, scene: Scene, where: np.ndarray | None = None, side: int | None = None) -> Iterator[Tile]:
        """Each of `windows`, read with its margin."""
        scene = self.sensor.interpret(scene)
        for rows, columns in self.windows(scene, where, side):
            tile = self.tile(scene, rows, columns)
            yield tile if where is None else replace(tile, wanted=tile.wanted & where[rows, columns])

    def tile(self, scene: Scene, rows: slice, columns: slice) -> Tile:
        """Of a scene that the sensor has interpreted."""
        reach = self.window // 2
        above, before = min(rows.start, reach), min(columns.start, reach)
        outer = slice(rows.start - above, rows.stop + reach), slice(columns.start - before, columns.stop + reach)
        image = self.sensor.read(scene, *outer)
        wanted = image.valid[above:, before:][: rows.stop - rows.start, : columns.stop - columns.start]
        return Tile(rows, columns, image, wanted, (above, before))

    @property
    def threadsafe(self) -> bool:
        """Networks spread their own work, and a plug-in may not expect two calls at once."""
        return not (self.plugins or any(member.model.uses_gpu for member in self.members))

    def over[T](self, function: Callable[[Tile], T], tiles: Iterable[Tile]) -> Iterator[T]:
        """`map`, for a function that uses this model: on several threads if that is safe."""
        return (abreast if self.threadsafe else map)(function, tiles)

    def classified(self, tiles: Iterable[Tile]) -> Iterator[tuple[Tile, np.ndarray]]:
        """Each tile with what `classify` gives, in order."""
        return self.over(lambda tile: (tile, self.classify(tile)), tiles)

    def classify(self, tile: Tile) -> np.ndarray:
        """Probabilities of the tile's wanted pixels, row by row."""
        rows, columns = tile.pixels
        total = np.zeros((len(rows), len(self.classes)), np.float32)
        if not len(rows):
            return total
        if self.blend and self.ids_only and len(self.members) > 1:
            return self._until_settled(self.blend, tile, total)
        for place, image in self._inputs(tile, range(len(self.members))):
            found = self.members[place].model.predict(image, rows, columns)
            total += self.blend.share(place, found) if self.blend else found
        return self.blend.finished(total) if self.blend else total / len(self.members)

    def _until_settled(self, blend: Blend, tile: Tile, total: np.ndarray) -> np.ndarray:
        """Members that are small for their weight come first. The rest see only the pixels that they could change."""
        models = zip((member.model for member in self.members), blend.weights, strict=True)
        costs = [(model.uses_gpu, math.sqrt(model.size) / weight) for model, weight in models]
        (rows, columns), unsettled, left = tile.pixels, np.arange(len(total)), sum(blend.weights)
        for place, image in self._inputs(tile, sorted(range(len(costs)), key=costs.__getitem__)):
            found = self.members[place].model.predict(image, rows[unsettled], columns[unsettled])
            total[unsettled] += blend.share(place, found)
            if (left := left - blend.weights[place]) < sum(blend.weights) / 2:
                unsettled = unsettled[blend.open_to_change(total[unsettled], left)]
            if not len(unsettled):
                break
        return blend.finished(total)

    def _inputs(self, tile: Tile, places: Iterable[int]) -> Iterator[tuple[int, Image]]:
        """Those members, each with what its classifier sees. A stage that several share runs once."""
        for reducing in self._alike("reduce", places):
            reduced = self.members[reducing[0]].reduce.apply(tile.image)
            for filtering in self._alike("filter", reducing):
                image = reduced.sheetwise(self.members[filtering[0]].filter.apply)
                yield from ((place, image) for place in filtering)

    def _alike(self, stage: str, places: Iterable[int]) -> Iterable[list[int]]:
        """Those members, grouped where that stage is the same."""
        groups: dict[str, list[int]] = {}
        for place in places:
            method = getattr(self.members[place], stage)
            groups.setdefault(json.dumps([method.name, method.params]), []).append(place)
        return groups.values()

    def to_files(self) -> dict[str, bytes]:
        files, members = {}, []
        if len(self.trained_on):
            files[TRAINED_ON] = safetensors.numpy.save({"trained_on": self.trained_on})
        if self.appearance:
            files[APPEARANCE] = safetensors.numpy.save(self.appearance.arrays)
        for member in self.members:
            names = {}
            for method in member.stages:
                content = dump_method(method)
                names[method.stage] = f"{method.name}-{hashlib.sha256(content).hexdigest()[:8]}.safetensors"
                files[names[method.stage]] = content
            members.append(names)
        plugins = {f"plugin-{number}.py": source.encode() for number, source in enumerate(self.plugins)}
        manifest = {
            "format": FORMAT,
            "sensor": asdict(self.sensor),
            "classes": [
                {"id": id_, "name": self.names.get(id_), "colour": self.colours.get(id_)} for id_ in self.classes
            ],
            "members": members,
            "blend": self.blend and asdict(self.blend),
            "plugins": list(plugins),
            "joined": self.joined,
        }
        return files | plugins | {"model.json": json.dumps(manifest).encode()}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        manifest = json.loads(files["model.json"])
        check_format(manifest.get("format"), FORMAT, "The model")
        for name in manifest["plugins"]:
            load_plugin(files[name].decode(), name)
        classes = manifest["classes"]
        return cls(
            Sensor(**{"physical": manifest["format"] > 1} | _frozen(manifest["sensor"])),
            tuple(entry["id"] for entry in classes),
            [Pipeline(*(load_method(files[names[stage]]) for stage in STAGES)) for names in manifest["members"]],
            {entry["id"]: entry["name"] for entry in classes if entry["name"]},
            {entry["id"]: tuple(entry["colour"]) for entry in classes if entry["colour"]},
            blend=Blend(**_frozen(manifest["blend"])) if manifest.get("blend") else None,
            joined=manifest.get("joined", {}),
            trained_on=safetensors.numpy.load(files[TRAINED_ON])["trained_on"] if TRAINED_ON in files else NONE_SEEN,
            appearance=Appearance(**safetensors.numpy.load(files[APPEARANCE])) if APPEARANCE in files else None,
        )

    def save(self, path: str | Path) -> None:
        """As one .hsimodel file, which `hsitune.load` and the commands take with no workspace."""
        version = self.origin if self.origin.startswith("models:/") else self.exported_from
        write_archive(user_path(path), self.to_files() | {EXPORTED_FROM: version.encode()})

    @classmethod
    def from_archive(cls, path: Path, trust: bool = False) -> Self:
        with reading_archive(path) as files:
            if json.loads(files["model.json"]).get("plugins") and not trust:
                raise UserError(
                    f"{path} carries plug-in code, which would run with all your rights. It is a zip archive: read the "
                    "plugin-*.py in it, and if you trust them, give --trust (in Python, trust=True)."
                )
            return replace(cls.from_files(files), origin=str(path), exported_from=files[EXPORTED_FROM].decode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From a folder that holds `to_files`, as the registry's do."""
        return cls.from_files({path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()})


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def as_scene(cube: Any, lidar: np.ndarray | None = None) -> Scene:
    scene = cube if isinstance(cube, Scene) else Scene(cube if hasattr(cube, "dtype") else np.asarray(cube))
    if len(scene.cube.shape) != 3:
        raise UserError(f"A cube is rows × columns × bands, but this array's shape is {tuple(scene.cube.shape)}.")
    if lidar is None:
        return scene
    if np.shape(lidar)[:2] != scene.size:
        raise UserError(f"The LiDAR is {np.shape(lidar)[:2]} pixels and the cube {scene.size}. Put them on one grid.")
    return replace(scene, lidar=np.atleast_3d(np.asarray(lidar, np.float32)))
