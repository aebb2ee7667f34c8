"""LiDAR from end to end, as a user meets it."""

import numpy as np
import pytest
import torch

import hsitune
from hsitune.data.image import Image
from hsitune.data.patches import Patches
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import refit
from hsitune.spec.document import read_document
from hsitune.spec.plan import make_plan
from hsitune.training.context import Context
from tests.lidar_scenes import generate_with_lidar
from tests.scenes import training_set

NETWORKS = ("hslinet", "two_branch", "endnet", "mdl_middle", "mdl_cross", "fusatnet", "s2enet")


def write_tiff(path, values, pixel=1.0, crs="EPSG:32615", nodata=None):
    import rasterio

    values = np.atleast_3d(values).transpose(2, 0, 1)
    grid = {"crs": crs, "transform": rasterio.Affine(pixel, 0, 270_000, 0, -pixel, 3_290_000), "nodata": nodata}
    with rasterio.open(path, "w", "GTiff", *values.shape[::-1], dtype=values.dtype, **grid) as file:
        file.write(values)
    return str(path)


@pytest.fixture
def scene(tmp_path):
    """A spec for a scene whose LiDAR is a bare rows × columns array."""
    cube, lidar, labels = generate_with_lidar()
    data = {}
    for role, values in (("cube", cube), ("lidar", lidar[..., 0]), ("labels", labels)):
        np.save(tmp_path / f"{role}.npy", values)
        data[role] = str(tmp_path / f"{role}.npy")
    return {"name": "town", "data": data, "split": {"protocol": "per_class", "train": 30}, "space": {"model": "svm"}}


def test_every_fusion_model_tells_classes_that_need_spectrum_and_height(scene, cli, save_spec, ray_session, workspace):
    models = {name: {"epochs": 15, "lr": 1e-3} for name in NETWORKS}
    models["fusatnet"]["width"] = 1 / 16
    models["endnet"]["sources"] = ["all", "hsi"]
    models["svm"] = {"sources": ["all", "hsi", "lidar"]}
    spec = scene | {"space": {"model": models}, "search": {"compare": ["model", "sources"], "trials": 1}}
    rows = cli("run", save_spec(spec), "--json").json["comparison"]
    scores = {(row["label"]["model"], row["label"]["sources"]): row["test"]["oa"] for row in rows}
    assert min(scores[name, "all"] for name in (*NETWORKS, "svm")) >= 0.85, scores
    assert max(scores["svm", "hsi"], scores["svm", "lidar"], scores["endnet", "hsi"]) < 0.6, scores


def test_two_channels_with_holes_go_from_init_to_every_kind_of_prediction(
    tmp_path, cli, ray_session, workspace, monkeypatch
):
    import mlflow.pyfunc

    cube, lidar, labels = generate_with_lidar((64, 64), channels=2)
    lidar[:3, :5, 1] = -1000
    holes = lidar[..., 1] == -1000
    files = write_tiff(tmp_path / "town.tif", cube), write_tiff(tmp_path / "labels.tif", labels.astype(np.uint8))
    dsm, spec = write_tiff(tmp_path / "dsm.tif", lidar, nodata=-1000), tmp_path / "town.yaml"
    assert cli("init", *files, "--lidar", dsm, "-o", spec, "--name", "town").code == 0
    checked = cli("check", spec)
    assert "LiDAR" in checked.out and "15 of 4,096 pixels are no-data" in checked.out + checked.err

    # One band of twelve would not keep the height, were the LiDAR reduced with them.
    space = "space={reduce: {pca: {n_bands: 1}}, model: {endnet: {epochs: 5}}}"
    assert cli("run", spec, "--set", space, "--set", "search={trials: 1}", "--json").json["test"]["oa"] > 0.9
    assert cli("predict", "town", files[0], "--lidar", dsm, "-o", tmp_path / "map.npy").code == 0
    ids = np.load(tmp_path / "map.npy")
    assert np.array_equal(ids == 0, holes)
    scored = cli("evaluate", "town", *files, "--lidar", dsm, "--json").json
    assert scored["oa"] == pytest.approx(np.mean(ids[~holes] == labels[~holes]))

    model = hsitune.load("town")
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace}/mlflow.db")
        served = mlflow.pyfunc.load_model("models:/town@champion")
    for fill in (np.nan, -9999):
        lidar[holes, 1] = fill
        assert np.array_equal(model.predict(cube, lidar), ids)
        assert np.array_equal(served.predict(np.concatenate([cube, lidar], 2)), ids)

    finer = write_tiff(tmp_path / "finer.tif", lidar.repeat(2, 0).repeat(2, 1), pixel=0.5, nodata=-9999)
    assert cli("predict", "town", files[0], "--lidar", finer, "--resample", "-o", tmp_path / "fine.npy").code == 0
    assert np.array_equal(np.load(tmp_path / "fine.npy"), ids)

    refusals = {
        "needs LiDAR with 2 channel": [],
        "has 1 channel": ["--lidar", write_tiff(tmp_path / "one.tif", lidar[..., 0])],
        "128 × 128": ["--lidar", finer],
    }
    for message, words in refusals.items():
        for command in (("predict", "town", files[0], "-o", tmp_path / "no.tif"), ("evaluate", "town", *files)):
            refused = cli(*command, *words)
            assert refused.code == 2 and message in refused.err
    assert not (tmp_path / "no.tif").exists()
    for wrong, message in ((None, "needs LiDAR"), (lidar[..., 0], "has 1 channel"), (lidar[1:], "63")):
        with pytest.raises(hsitune.UserError, match=message):
            model.predict(cube, wrong)


@pytest.mark.parametrize("fault", ["no LiDAR", "size", "CRS", "as labels", "whole metres as labels", "channels"])
def test_a_wrong_lidar_is_refused_before_any_work(fault, scene, tmp_path, cli, save_spec):
    cube, lidar, _ = generate_with_lidar()
    data, other = scene["data"], tmp_path / "other.tif"
    if fault == "no LiDAR":
        scene["space"], expected = {"model": ["svm", "s2enet"]}, ["s2enet", "data.lidar"]
        del data["lidar"]
    elif fault == "size":
        data["lidar"], expected = write_tiff(other, lidar[:20]), ["20 × 32", "32 × 32", "data.resample"]
    elif fault == "CRS":
        data["cube"], data["lidar"] = (
            write_tiff(tmp_path / "cube.tif", cube),
            write_tiff(other, lidar, crs="EPSG:32614"),
        )
        expected = ["EPSG:32614", "EPSG:32615", "data.resample"]
    elif fault == "as labels":
        data["labels"], expected = data["lidar"], ["heights", "data.lidar"]
    elif fault == "whole metres as labels":
        hillside = lidar[..., 0] + np.arange(32)
        data["labels"], expected = write_tiff(other, hillside.round().astype(np.int16)), ["heights", "data.lidar"]
    else:
        scene["data"], expected = [data, data | {"lidar": write_tiff(other, lidar.repeat(2, 2))}], ["LiDAR", "channel"]
    for command in ("check", "run"):
        refused = cli(command, save_spec(scene), "--workspace", tmp_path / "runs")
        assert refused.code == 2 and all(words in refused.err for words in expected), refused.err
    assert not (tmp_path / "runs").exists()


def test_auto_offers_the_fusion_networks_only_with_lidar(scene):
    def offered():
        space = make_plan(scene | {"space": {"model": "auto"}}).space
        return {option.method.name for block in space.blocks for option in block.options["model"]}

    assert offered() >= set(NETWORKS)
    del scene["data"]["lidar"]
    assert not offered() & set(NETWORKS)


@pytest.mark.parametrize("scaling", ["standard", "minmax", "global"])
def test_the_lidars_units_and_datum_do_not_matter(scaling):
    cube, lidar, labels = generate_with_lidar(channels=2)
    found = []
    for heights in (lidar, (lidar - 100) * np.float32([1000, 0.01])):
        data = training_set(cube, labels, lidar=heights)
        model = refit({"model": "knn", "model.scaling": scaling}, 1, data, Context(), Cache()).model
        found.append(model.inputs(data.image))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_lidar_turns_and_flips_with_its_cube():
    places = np.arange(81, dtype=np.float32).reshape(9, 9, 1)
    image = Image.of(places, -places)
    patches = Patches(image.channels(slice(None), slice(None)), image.valid, 3)
    torch.manual_seed(0)
    cut = patches.cut(patches.corners(np.full(200, 4), np.full(200, 4)), augment=True)
    assert len(cut.unique(dim=0)) == 8
    assert torch.equal(cut[:, 0], -cut[:, 1])


@pytest.mark.parametrize(("name", "rows"), [("comparison", 8), ("ablations", 18), ("epochs", 7)])
def test_the_hslinet_papers_specs_make_their_rows(name, rows, scene):
    tree = read_document(f"paper_002_{name}", ()).tree
    assert len(make_plan(scene | {key: tree[key] for key in ("space", "search")}).groups) == rows


def test_trentos_two_channels_are_read(shared, tmp_path):
    np.save(tmp_path / "cube.npy", np.random.default_rng(0).random((166, 600, 3), np.float32))
    data = {"cube": str(tmp_path / "cube.npy"), "lidar": str(shared / "trento/Italy_lidar.mat")}
    masks = {"train": str(shared / "trento/TRLabel.mat"), "test": str(shared / "trento/TSLabel.mat")}
    plan = make_plan(
        {"name": "trento", "data": data, "split": {"protocol": "masks", **masks}, "space": {"model": "endnet"}}
    )
    assert plan.scene.lidar.shape == (166, 600, 2)
    assert (len(plan.splits[0].train), len(plan.splits[0].test)) == (819, 29_395)


def test_a_real_dsm_of_whole_numbers_is_refused_as_labels(shared, tmp_path, cli):
    folder = shared / "hsi_dsm_crop"
    refused = cli("init", folder / "DATA_pca_5.mat", f"{folder}/DATA_DSM.mat:DSM_300", "-o", tmp_path / "spec.yaml")
    assert refused.code == 2 and "LiDAR" in refused.err
