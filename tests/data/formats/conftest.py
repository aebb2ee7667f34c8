import pytest

from hsitune.data.readers import read_scene
from tests.formats import counting, save_npy, save_raster
from tests.labelled import SIZE


@pytest.fixture
def scene(tmp_path):
    return read_scene(save_raster(tmp_path / "cube.tif", counting((*SIZE, 5))))


@pytest.fixture
def bare(tmp_path):
    """With no georeference."""
    return read_scene(save_npy(tmp_path / "cube.npy", counting((*SIZE, 5))))
