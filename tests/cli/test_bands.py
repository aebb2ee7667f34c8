import subprocess
import sys

import numpy as np
import pytest

import hsitune
from hsitune.data import windows
from hsitune.data.scene import Scene
from hsitune.data.writers import write_cube
from hsitune.methods.selectors.wilks import Wilks
from hsitune.report.band_plot import band_figure
from tests.scenes import generate

WAVELENGTHS = tuple(400.0 + 10 * band for band in range(16))


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Bands 9 and 13 alone tell the classes apart. Band 0 is no-data, 1 is constant, and the top rows are no-data."""
    monkeypatch.chdir(tmp_path)
    _, labels = generate((80, 80), field=20)
    cube = np.random.default_rng(0).normal(10, 1, (80, 80, 16)).astype(np.float32)
    cube[..., 9] += 6 * (labels % 2)
    cube[..., 13] += 6 * (labels > 2)
    cube[..., 1], cube[..., 0], cube[:2] = 7, np.nan, np.nan
    write_cube("cube.hdr", Scene(cube, WAVELENGTHS), range(16))
    np.save("labels.npy", labels)
    return cube, labels


def test_bands_are_in_the_files_numbering_and_never_dropped_ones(cli, files):
    result = cli("bands", "cube.hdr", "-n", 11, "--drop-bands", "4-5,15", "--workspace", "unused", "--json").json
    assert result["bands"] == [2, 3, 6, 7, 8, 9, 10, 11, 12, 13, 14]
    assert result["wavelengths"] == [WAVELENGTHS[band] for band in result["bands"]]
    assert result["agreement"] is None and result["held_out"] is None
    assert {result["bands"][place] for place in np.argsort(result["entropy"])[-2:]} == {9, 13}
    correlations = np.corrcoef(files[0][2:, :, result["bands"]].reshape(-1, 11).T)[np.triu_indices(11, 1)]
    assert result["redundancy"]["selected"] == pytest.approx(np.abs(correlations).mean())


def test_accuracy_comes_from_a_separate_fit_and_the_bands_from_all_labels(cli, files, monkeypatch):
    seen, original = [], Wilks.fit
    monkeypatch.setattr(Wilks, "fit", lambda self, *given: seen.append(given[1]) or original(self, *given))
    outcome = cli("bands", "cube.hdr", "--method", "wilks", "-n", 2, "--labels", "labels.npy", "--json")
    scores = outcome.json["held_out"]
    assert outcome.json["bands"] == [9, 13]
    assert scores["split"] == "spatial" and "Spatial split" in outcome.err
    assert scores["selected"]["oa"] > 0.98 and scores["all_bands"]["oa"] > 0.95 and scores["uniform"]["oa"] < 0.5
    assert scores["gain_interval"][0] > 0 and ": better." in outcome.err
    assert len(seen[0]) == 78 * 80 >= len(seen[1]) + scores["test"]


@pytest.mark.parametrize(("count", "side", "split"), [(60, 80, "spatial"), (40, 6, "random"), (4, 80, None)])
def test_scattered_single_pixels(cli, files, count, side, split):
    labels, rng = np.zeros((80, 80), int), np.random.default_rng(0)
    near = np.abs(np.indices((80, 80)) - 39.5).max(0) < min(side, 38)
    for label in np.unique(files[1][near]):
        labels.flat[rng.choice(np.flatnonzero(near & (files[1] == label)), count // 4, replace=False)] = label
    np.save("points.npy", labels)
    result = cli("bands", "cube.hdr", "-m", "bhattacharyya", "-n", 2, "--labels", "points.npy", "--json").json
    assert (result["held_out"] or {}).get("split") == split
    assert (result["bands"] == [9, 13]) if split else ("too few labelled pixels" in result["notes"][-1])


def test_a_random_method_reports_its_agreement_between_seeds(cli, files):
    first, second = (
        cli("bands", "cube.hdr", "-m", "random", "-n", 7, "--seed", seed, "--seeds", 2, "--json").json
        for seed in (5, 6)
    )
    shared = [band in second["bands"] for band in first["bands"]]
    votes = [1 + both for both in shared]
    assert first["agreement"] == {"seeds": [5, 6], "shared": np.mean(shared), "chance": 0.5, "votes": votes}
    assert not all(shared)


def test_a_network_starts_from_its_quick_setting(cli, files):
    words = "bands", "cube.hdr", "-m", "bsnet_fc", "-n", 3, "--set", "samples=64", "--seeds", 1, "--json"
    assert cli(*words).json["params"].items() >= {"samples": 64, "epochs": 10, "lr": 1e-3}.items()
    assert cli(*words, "--full", "--set", "epochs=1").json["params"]["lr"] == 2e-5


def test_it_writes_the_reduced_cube_and_the_plot(cli, files, tmp_path):
    outcome = cli("bands", "cube.hdr", "-m", "mvpca", "-n", 2, "-o", "two.tif", "--plot", "two.png")
    assert outcome.code == 0 and "490.0" in outcome.out
    written = hsitune.read_scene("two.tif")
    assert written.wavelengths == (490, 530)
    np.testing.assert_array_equal(written.cube[:, :], files[0][..., [9, 13]])
    assert (tmp_path / "two.png").read_bytes().startswith(b"\x89PNG")


def test_the_plot_marks_the_picks_on_both_curves():
    top, bottom = band_figure([1, 3], np.arange(4.0), np.array([np.nan, 5, 6, 7]), [400, 410, 420, 430]).axes
    assert top.lines[1].get_xydata().tolist() == [[410, 1], [430, 3]]
    assert bottom.lines[1].get_xydata().tolist() == [[410, 5], [430, 7]]


def test_a_scene_too_large_to_hold_is_sampled(cli, files, monkeypatch):
    monkeypatch.setattr(windows, "WHOLE_BYTES", 1)
    monkeypatch.setattr(windows, "PACKED_BYTES", 200_000)
    assert cli("bands", "cube.hdr", "-m", "mvpca", "-n", 2, "--json").json["bands"] == [9, 13]
    result = cli("bands", "cube.hdr", "-m", "wilks", "-n", 2, "--labels", "labels.npy", "--json").json
    assert result["bands"] == [9, 13] and result["held_out"]["selected"]["oa"] > 0.98
    assert "To bound memory" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-n 15", "has 16 bands, of which 14 are usable. Ask for at most 14"),
        ("-n 0", "at least 1"),
        ("-m pca", "pca is not a band selector"),
        ("-m ofc", "Did you mean ocf?"),
        ("-m wilks -n 2", "Give them with --labels"),
        ("--set varient=nc_ie", "Did you mean variant?"),
        ("-m asps --set pick=entropy --set block=3", "no effect unless pick is noise"),
        ("-n 2 -o cube.img", "would overwrite the input"),
        ("-n 2 --labels labels.npy -o labels.npy", "would overwrite the input"),
        ("-n 2 -o out.jpg", "Cannot tell a format"),
        ("-n 2 --plot out.doc", "Cannot tell a format"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(cli, files, tmp_path, words, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = cli("bands", "cube.hdr", *words.split())
    assert outcome.code == 2 and message in outcome.err and not outcome.out
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_catalogue_scene_needs_neither_ray_nor_mlflow():
    script = (
        "import sys; from hsitune.cli.bands import command; command('indian_pines', n_bands=5, as_json=True); "
        "assert not {'ray', 'mlflow', 'optuna'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert '"bands":[7,49,66,127,172]' in "".join(done.stdout.split())
