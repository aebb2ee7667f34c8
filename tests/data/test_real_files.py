"""Other people's files, read rightly or refused for a true reason."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hsitune.data.describe import describe
from hsitune.data.grid import describe_grid
from hsitune.data.label_files.reading import read_labels
from hsitune.data.readers import read_lidar, read_scene
from hsitune.data.scene import Scene
from hsitune.data.source import Source, load_sources
from hsitune.errors import UserError
from tests.formats import counting, save_raster

ROI = "houston2013/2013_IEEE_GRSS_DF_Contest_Samples_VA.txt"
ENMAP = "enmap_potsdam/enmap_potsdam_tile_96_96.tif"
# The shape, and the first wavelength.
RASTERS = {
    ENMAP: ((32, 32, 224), 418.24),
    "formats/an_hsi_img_for_class_demo.mat": ((31, 20, 72), 367.7),
    "formats/corn-kernel-hyperspectral.hdr": ((31, 43, 580), 366.551),
    "formats/corn-kernel-hyperspectral.raw": ((31, 43, 580), 366.551),
    "formats/enmapbox_envidomain_dslevel.tif": ((2, 5, 2), 400),
    "formats/envi": ((7, 10, 177), 460),
    "formats/envi.hdr": ((7, 10, 177), 460),
    "formats/envi_wl_implicit_um.bsq": ((2, 5, 2), 400),
    "formats/envi_wl_implicit_um.hdr": ((2, 5, 2), 400),
    "formats/gdal_wl_fwhm.tif": ((2, 5, 2), 400),
    "formats/latitude.hdr": ((3, 3, 1), None),
    "formats/latitude.img": ((3, 3, 1), None),
    "houston2013/HSI_TrSet.mat": ((2832, 144, 1), None),
    "houston2013/LiDAR_TrSet.mat": ((2832, 21, 1), None),
    "hsi_dsm_crop/DATA_pca_5.mat": ((300, 300, 5), None),
    "products/ex.h5": ((30, 30, 426), 383.5343),
    "salinas_a/SalinasA_corrected.mat": ((83, 86, 204), None),
    "trento/Italy_lidar.mat": ((166, 600, 2), None),
}
LABELLED_PIXELS = {
    "enmap_potsdam/labels/enmap_potsdam_tile_96_96.tif": 182,
    ROI: 12197,
    "houston2013/TrLabel.mat": 2832,
    "indian_pines/92AV3GT.GIS": 10366,
    "indian_pines/IndianTE123_temp123.tif": 9671,
    "indian_pines/IndianTR123_temp123.tif": 695,
    "indian_pines/Indian_pines_gt.mat": 10249,
    "pavia_university/TRpavia_fixed.mat": 3921,
    "pavia_university/TSpavia_fixed.mat": 40002,
    "pavia_university/paviaU_gt.mat": 42776,
    "salinas_a/SalinasA_gt.mat": 5348,
    "trento/TRLabel.mat": 819,
    "trento/TSLabel.mat": 29395,
}
REFUSED = {
    "formats/enmap_berlin.hdr": "no binary",
    "formats/rfc.hdr": "no binary",
    "formats/testfile1.mat": "Name one",
    "houston2013/houston_gt.mat": "houston_gt_tr .* houston_gt_te",
    "hsi_dsm_crop/DATA_DSM.mat": "DSM_300 .* GT_300",
}


def blank(*size):
    return Scene(np.broadcast_to(0, (*size, 1)))


def test_every_file(shared):
    for name, (shape, centre) in RASTERS.items():
        scene = read_scene(shared / name)
        assert scene.cube.shape == shape, name
        assert (scene.wavelengths and scene.wavelengths[0]) == pytest.approx(centre), name
    for name, count in LABELLED_PIXELS.items():
        labels = read_labels(shared / name, blank(*describe(shared / name)["shape"][:2]))
        assert np.count_nonzero(labels.ids) == count, name
    for name, reason in REFUSED.items():
        with pytest.raises(UserError, match=reason):
            read_scene(shared / name)


@pytest.mark.parametrize("name", ["corn-kernel-hyperspectral.raw", "envi", "latitude.img"])
def test_envi_values_agree_with_gdal(shared, name):
    from hsitune.data.formats import gdal

    ours, theirs = read_scene(shared / "formats" / name), gdal.read(shared / "formats" / name)
    assert_array_equal(ours.cube, np.asarray(theirs.cube), strict=True)
    assert ours.georeference == theirs.georeference


def test_real_headers_beside_made_up_binaries(shared, tmp_path):
    for stem, bands in ("enmap_berlin", 177), ("rfc", 1):
        (tmp_path / f"{stem}.hdr").write_bytes((shared / "formats" / f"{stem}.hdr").read_bytes())
        np.resize(np.arange(6, dtype="<i2").repeat(220), 400 * 220 * bands).tofile(tmp_path / f"{stem}.bsq")
    scene = load_sources([Source(cube=str(tmp_path / "enmap_berlin.hdr"), labels=str(tmp_path / "rfc.hdr"))])
    assert (scene.nodata, scene.scale, scene.wavelengths[0]) == (-99, 1e-4, 460)
    assert (scene.labels.names[5], scene.labels.colours[5]) == ("water", (0, 100, 255))


def test_enmap(shared):
    labels = shared / "enmap_potsdam/labels/enmap_potsdam_tile_96_96.tif"
    scene = load_sources([Source(cube=str(shared / ENMAP), labels=str(labels))])
    assert (scene.nodata, scene.scale, scene.bad_bands) == (-32768, 1e-4, tuple(range(129, 135)))
    assert scene.georeference.transform == (30, 0, 365055, 0, -30, 5807085)


def test_neon(shared):
    scene = read_scene(shared / "products/ex.h5")
    assert describe_grid(scene) == "30 × 30 pixels of 1 × 1 from (257000, 4112000) in EPSG:32611"
    assert (scene.scale, scene.nodata) == (1e-4, -9999)


def test_enmaps_real_metadata_beside_a_made_up_image(shared, tmp_path):
    delivered = shared / "products/enmap_L2A_gtif_qualification.zip"
    with pytest.raises(UserError, match=r"zip.*SPECTRAL_IMAGE.TIF is empty"):
        read_scene(delivered)
    shutil.unpack_archive(delivered, tmp_path)
    save_raster(next(tmp_path.rglob("*SPECTRAL_IMAGE.TIF")), counting((6, 7, 218)))
    scene = read_scene(tmp_path)
    assert (scene.wavelengths[:2], scene.scale, scene.offset, scene.nodata) == ((423.03, 428.8), 1e-4, None, 0)


def test_matlab_73_axes(shared):
    cube = read_scene(f"{shared}/formats/testfile1.mat:data.arr_two_three").cube
    assert_allclose(cube[..., 0], [[1, 2], [3, 4], [5, 6]])


def test_houstons_regions_are_its_test_mask(shared):
    regions = read_labels(shared / ROI, blank(349, 1905))
    assert_array_equal(
        regions.ids, read_labels(f"{shared}/houston2013/houston_gt.mat:houston_gt_te", blank(349, 1905)).ids
    )
    assert (regions.names[15], regions.colours[15]) == ("running_track", (255, 127, 80))


def test_houstons_tables_of_pixels(shared):
    cube, labels, lidar = (f"{shared}/houston2013/{name}.mat" for name in ("HSI_TrSet", "TrLabel", "LiDAR_TrSet"))
    scene = load_sources([Source(cube=cube, labels=labels, lidar=lidar)])
    assert (scene.cube.shape, scene.lidar.shape) == ((2832, 1, 144), (2832, 1, 21))


def test_real_lidar_is_lidar_and_not_labels(shared):
    dsm, trento = f"{shared}/hsi_dsm_crop/DATA_DSM.mat", shared / "trento/Italy_lidar.mat"
    assert read_lidar(trento, blank(166, 600)).shape == (166, 600, 2)
    assert read_labels(f"{dsm}:GT_300", blank(300, 300)).ids.max() == 12
    for name, scene in (f"{dsm}:DSM_300", blank(300, 300)), (trento, blank(166, 600)):
        with pytest.raises(UserError, match="LiDAR"):
            read_labels(name, scene)
