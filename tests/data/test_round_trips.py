"""One scene, in every format, order of axes, scale and offset, gives the same physical values, no-data and grid."""

import itertools
import shutil
from dataclasses import dataclass

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hsitune.data import lazy
from hsitune.data.axes import USUAL
from hsitune.data.grid import describe_grid
from hsitune.data.readers import read_scene
from hsitune.data.survey import survey
from tests import formats, products
from tests.formats import GRID, save_envi, save_raster
from tests.products import CENTRES, MAP_INFO

ORDERS = list(itertools.permutations(range(3)))


@dataclass
class Stored:
    values: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray
    nodata: int
    order: tuple[int, ...]

    @property
    def turned(self):
        return self.values.transpose(self.order)

    @property
    def axes(self):
        return [USUAL[axis] for axis in self.order]

    @property
    def header(self):
        lists = {"wavelength": CENTRES, "data gain values": self.gains, "data offset values": self.offsets}
        lines = [f"{key} = {{{', '.join(map(str, values))}}}" for key, values in lists.items()]
        return "\n".join([*lines, f"data ignore value = {self.nodata}", MAP_INFO])

    @property
    def attributes(self):
        gains, offsets = (each if np.ptp(each) else each[0] for each in (self.gains, self.offsets))
        return {"scale_factor": gains, "add_offset": offsets, "_FillValue": self.nodata}


def raster(path, stored, bands=range(5), **options):
    def edit(file):
        file.scales, file.offsets = stored.gains[bands].tolist(), stored.offsets[bands].tolist()
        for place, band in enumerate(bands, 1):
            file.update_tags(place, wavelength=CENTRES[band])

    return save_raster(path, stored.values[..., bands], edit=edit, nodata=stored.nodata, **options)


def tiff_with_header(folder, stored):
    save_envi(folder / "a.tif", stored.values, extra=stored.header)
    (folder / "a.tif").unlink()
    return save_raster(folder / "a.tif", stored.values, crs=None, transform=None)


def hdf5(folder, stored):
    with h5py.File(folder / "a.h5", "w") as file:
        file.attrs.update(wavelengths=CENTRES, crs="EPSG:32633", transform=GRID[:6])
        cube = file.create_dataset("flight/cube", data=stored.turned, chunks=True)
        cube.attrs.update(stored.attributes)
        for axis, name in zip(cube.dims, stored.axes, strict=True):
            axis.label = name
    return folder / "a.h5"


def band_files(folder, stored):
    for band, number in enumerate((1, 2, 9, 10, 11)):
        raster(folder / f"scene_B{number}.tif", stored, [band])
    return folder


def enmap(folder, stored):
    products.save_enmap(folder / "product", stored.values, stored.gains, stored.offsets, stored.nodata)
    return shutil.make_archive(folder / "a", "zip", folder, "product")


DESCRIBED = {
    "ENVI": lambda at, s: save_envi(
        at / "a.img", s.values, ("bsq", "bil", "bip")[s.order[0]], s.order[1] % 2, 0, s.header
    ),
    "GeoTIFF": lambda at, s: raster(
        at / "a.tif", s, interleave=("band", "pixel")[s.order[0] % 2], tiled=s.order[1] % 2
    ),
    "GDAL's ENVI": lambda at, s: raster(at / "a.bsq", s, driver="ENVI"),
    "ERDAS": lambda at, s: raster(at / "a.img", s, driver="HFA"),
    "TIFF with a header": tiff_with_header,
    "HDF5": hdf5,
    "netCDF-4": lambda at, s: products.save_cf(at / "a.nc", s.values, s.order, s.nodata > 0, **s.attributes),
    "netCDF 3": lambda at, s: products.save_cf(at / "a.nc", s.values, s.order, s.nodata > 0, True, **s.attributes),
    "band files": band_files,
    "EnMAP": enmap,
}
BARE = {
    "a.npy": formats.save_npy,
    "a.npz": lambda path, values: formats.save_npz(path, cube=values),
    "v5.mat": lambda path, values: formats.save_mat(path, cube=values),
    "v73.mat": lambda path, values: formats.save_mat73(path, cube=values),
    "a.h5": lambda path, values: formats.save_hdf5(path, cube=values),
    "a.tif": products.save_pages,
}


def draws(tmp_path, monkeypatch, name):
    """For each order of axes, with one scale and with one a band: a folder, what to store, and the truth."""
    rng = np.random.default_rng(list(name.encode()))
    for turn, (order, each) in enumerate(itertools.product(ORDERS, (1, 5))):
        monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", int(rng.choice([100, 1 << 28])))
        size, nodata = rng.integers(5, 24, 2), int(rng.choice([-9999, -1234, 31_000]))
        values = rng.integers(1, 9000, (*size, 5)).astype(rng.choice(["i2", "i4", "f4", "f8"]))
        gains = np.resize(rng.choice([1, 1e-4, 2.75e-5, 0.5, 40], each), 5)
        offsets = np.resize(rng.choice([0, -0.2, 1000], each), 5)
        truth, gone = values * gains + offsets, rng.random(size) < 0.1
        truth[gone], values[gone] = np.nan, nodata
        (folder := tmp_path / str(turn)).mkdir()
        yield folder, Stored(values, gains, offsets, nodata, order), truth


@pytest.mark.parametrize("name", DESCRIBED)
def test_a_file_that_describes_itself(tmp_path, monkeypatch, name):
    for folder, stored, truth in draws(tmp_path, monkeypatch, name):
        scene = read_scene(DESCRIBED[name](folder, stored))
        assert_allclose(scene.physical(), truth, rtol=1e-6, atol=1e-6)
        assert_allclose(scene.physical(slice(1, 4), slice(2, 99)), truth[1:4, 2:], rtol=1e-6, atol=1e-6)
        assert_allclose(survey(scene).sensor.read(scene).values, np.nan_to_num(truth), rtol=1e-6, atol=1e-6)
        assert describe_grid(scene).endswith("of 10 × 10 from (400000, 5800000) in EPSG:32633")
        assert (scene.georeference.transform, scene.wavelengths) == (GRID[:6], CENTRES)


@pytest.mark.parametrize("name", BARE)
def test_a_bare_array_whose_axes_are_named(tmp_path, monkeypatch, name):
    for folder, stored, truth in draws(tmp_path, monkeypatch, name):
        scene = read_scene(BARE[name](folder / name, truth.transpose(stored.order)), axes=stored.axes)
        assert_allclose(scene.physical(), truth, rtol=1e-6)
