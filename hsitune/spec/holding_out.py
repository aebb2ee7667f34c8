"""The ground that `split.test` names."""

from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from hsitune.data.collection.members import layers_in, path_of
from hsitune.data.source import Data, Name
from hsitune.errors import UserError, suggestion

MOST_NAMED = 50


def held_out_region(data: Data, test: Name | list[Name]) -> np.ndarray:
    """The pixels of those scenes, masks and polygons."""
    region = np.zeros(data.scene.size, bool)
    for name in test if isinstance(test, list) else [test]:
        if scenes := _scenes(data, name) if isinstance(name, str) else []:
            if len(scenes) == len(data.images):
                raise UserError(f"split.test has {name}, which is every scene. Leave some to train on, or give a mask.")
            for part in (data.scene.images[k] for k in scenes):
                region[part.rows, part.columns] = True
        elif isinstance(name, str) and not Path(name).is_absolute():  # as the name of any file has become
            names = [part.name for part in data.scene.images]
            hint = suggestion(name, names[:MOST_NAMED]) if names else "Check the path."
            raise UserError(f"split.test has {name}, which is neither a scene nor a file. {hint}")
        else:
            region |= data.region(name)
    return region


def _scenes(data: Data, name: str) -> list[int]:
    """Those that it means, as a scene's name, a pattern of such names, or files."""
    files, found = {path_of(file) for file in layers_in(name) or [name]}, []
    for k, image in enumerate(data.images):
        cube = path_of(image.cube if isinstance(image.cube, str) else image.name)
        if cube in files or any(
            each == name or fnmatchcase(each, name) for each in (str(image.name), cube.name, cube.stem)
        ):
            found.append(k)
    return found
