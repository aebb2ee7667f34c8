"""A fitted model: from a raw cube to a map of the user's class ids."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from hsitune.data.image import Image
from hsitune.data.labels import map_nodata
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.errors import UserError
from hsitune.methods.base import STAGES
from hsitune.methods.plugins import load_plugin, plugin_sources
from hsitune.methods.storage import dump_method, load_method
from hsitune.pipeline.blend import Blend
from hsitune.pipeline.pipeline import Pipeline
from hsitune.workspace import check_format

FORMAT = 2
TILE_VALUES = 12_000_000
TRAINED_ON = "trained-on.safetensors"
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

    @property
    def window(self) -> int:
        return max(member.window for member in self.members)

    @property
    def nodata(self) -> int:
        """0, unless that is a class."""
        return map_nodata(self.classes)

    def predict(self, cube: Any, lidar: np.ndarray | None = None) -> np.ndarray:
        """Class ids for an array (rows × columns × bands) or a scene. No-data is `nodata`."""
        scene = self.scene_of(cube, lidar)
        ids = np.full(scene.size, self.nodata, np.int32)
        for tile in self.tiles(scene):
            ids[tile.rows, tile.columns][tile.wanted] = self.ids(self.classify(tile))
        return ids

    def predict_proba(self, cube: Any, lidar: np.ndarray | None = None) -> np.ndarray:
        """Rows × columns × `classes`. No-data is NaN."""
        scene = self.scene_of(cube, lidar)
        probabilities = np.full((*scene.size, len(self.classes)), np.nan, np.float32)
        for tile in self.tiles(scene):
            probabilities[tile.rows, tile.columns][tile.wanted] = self.classify(tile)
        return probabilities

    def scene_of(self, cube: Any, lidar: np.ndarray | None = None) -> Scene:
        """A bare array is in the training file's stored units."""
        scene = as_scene(cube, lidar)
        if isinstance(cube, Scene) or not (self.sensor.scale or self.sensor.offset):
            return scene
        return self.sensor.stored_alike(scene)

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
        reach = self.window // 2
        for rows, columns in self.windows(scene, where, side):
            above, before = min(rows.start, reach), min(columns.start, reach)
            outer = slice(rows.start - above, rows.stop + reach), slice(columns.start - before, columns.stop + reach)
            image = self.sensor.read(scene, *outer)
            wanted = image.valid[above:, before:][: rows.stop - rows.start, : columns.stop - columns.start]
            wanted = wanted if where is None else wanted & where[rows, columns]
            yield Tile(rows, columns, image, wanted, (above, before))

    def classify(self, tile: Tile) -> np.ndarray:
        """Probabilities of the tile's wanted pixels, row by row."""
        rows, columns = tile.pixels
        total = np.zeros((len(rows), len(self.classes)), np.float32)
        if not len(rows):
            return total
        for reducing in self._alike("reduce", range(len(self.members))):
            reduced = self.members[reducing[0]].reduce.apply(tile.image)
            for filtering in self._alike("filter", reducing):
                image = self.members[filtering[0]].filter.apply(reduced)
                for place in filtering:
                    found = self.members[place].model.predict(image, rows, columns)
                    total += self.blend.share(place, found) if self.blend else found
        return self.blend.finished(total) if self.blend else total / len(self.members)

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
        for member in self.members:
            names = {}
            for method in member.stages:
                content = dump_method(method)
                names[method.stage] = f"{method.name}-{hashlib.sha256(content).hexdigest()[:8]}.safetensors"
                files[names[method.stage]] = content
            members.append(names)
        sources = plugin_sources([type(method) for member in self.members for method in member.stages])
        plugins = {f"plugin-{number}.py": source.encode() for number, source in enumerate(sources)}
        manifest = {
            "format": FORMAT,
            "sensor": asdict(self.sensor),
            "classes": [
                {"id": id_, "name": self.names.get(id_), "colour": self.colours.get(id_)} for id_ in self.classes
            ],
            "members": members,
            "blend": self.blend and asdict(self.blend),
            "plugins": list(plugins),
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
            trained_on=safetensors.numpy.load(files[TRAINED_ON])["trained_on"] if TRAINED_ON in files else NONE_SEEN,
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.to_files().items():
            (folder / name).write_bytes(content)

    @classmethod
    def load(cls, folder: Path) -> Self:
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
