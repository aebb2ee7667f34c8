"""The maps of a scene too large for the study's small picture, and of several images."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import hsitune
from hsitune.report.html.map_sections import VERDICTS, rounded
from hsitune.study.views import RIGHT, WRONG
from tests.formats import GRID, UTM, save_raster
from tests.report.html.reading import Parsed
from tests.scenes import generate
from tests.tiles import save_tiles, spec_of


@pytest.fixture
def report(cli, workspace, no_ray, tmp_path, monkeypatch):
    def write(name):
        assert cli("report", name, "-o", "report.html").code == 0
        return (tmp_path / "report.html").read_text("utf-8")

    monkeypatch.setattr("hsitune.report.html.embedding.embed", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    return write


def test_a_large_scene_with_scattered_points(report, cli, tmp_path):
    cube, truth = generate((300, 330), 6, (1, 2, 3), field=50, noise=0.05)
    cube[:10] = np.nan
    labels = np.zeros(truth.shape, np.uint8)
    labels[21::30, 15::30] = truth[21::30, 15::30]  # on odd rows and columns, which thinning passes over
    labels[141, 165] = truth[141, 165] % 3 + 1
    for name, values in (("cube.tif", cube), ("labels.tif", labels)):
        save_raster(tmp_path / name, values, crs=UTM, transform=GRID)
    data = {"cube": "cube.tif", "labels": "labels.tif", "classes": ["grass", "soil", "water"]}
    hsitune.run(spec := {"name": "large", "data": data, "space": {"model": "knn"}, "search": {"trials": 1}})
    page = Parsed(html := report("large"))

    errors = page.images["Errors: blue where right, red where wrong"]
    wrong, right = ((errors == VERDICTS[verdict][2]).all(-1) for verdict in (WRONG, RIGHT))
    assert np.mean(np.nonzero(wrong), 1) / len(errors) * 300 == pytest.approx((141, 165), abs=1.5)
    assert np.ptp(np.nonzero(wrong)[1]) / errors.shape[1] * 358 > 4  # pixels on a phone
    assert right.sum() == (np.count_nonzero(labels) - 1) * wrong.sum()
    assert page.says("None stands out")

    commands = [shlex.split(line)[1:] for line in re.findall("<code>(.*)</code>", html)]
    assert [words[0] for words in commands] == ["predict", "sample", "area", "audit", "suggest"]
    predicted = cli(*commands[0], "--json").json
    assert cli(*commands[1]).code == 0
    assert page.images["The winner's map"].shape == (300, 330, 3)
    for row in predicted["classes"]:
        cells = (
            f"{row['id']} {row['name']}",
            f"{row['pixels']:,}",
            rounded(row["pixels"] / 957),
            rounded(row["hectares"]),
        )
        assert "|".join(cells) in "|".join(page.texts)
    sure = (hsitune.load("large").predict_proba(cube).max(-1) >= 0.9).sum() / (290 * 330)
    assert page.says(f"90% or more ({sure:.0%} of the map)")

    labels[36, 30:300:30] = truth[36, 30:300:30]
    save_raster(tmp_path / "labels.tif", labels, crs=UTM, transform=GRID)
    change = hsitune.run(spec).change
    assert Parsed(report("large")).says(f"On the {change.pixels} labelled pixels that both were scored on")

    (tmp_path / "cube.tif").unlink()
    assert Parsed(report("large")).images["The winner's map"].shape == (300, 330, 3)


def test_images_are_named_and_a_class_of_noise_is_doubted(report, tmp_path):
    cube, labels = generate((40, 60), 6, (1, 2, 3), field=5, noise=0.05)
    labels[(labels == 3) & (np.arange(60) // 5 % 2 == 0)] = 4  # the same spectra under another name
    hsitune.run(
        spec_of(save_tiles(tmp_path, cube, labels.astype(np.uint8), 20, spread=3)) | {"space": {"model": "knn"}}
    )
    page = Parsed(html := report("tiles"))
    assert page.texts.count("t_20_40") >= 6  # on the map, its confidence and errors, the scene, labels and folds
    assert page.says("Where the images lie")
    assert not page.says("The lower edge shows")  # they lie apart
    doubted = re.findall(r"<li><b>(.*?)</b>: .*?most often (?:taken for )?(.*?)\)", html)
    assert doubted and set(doubted) <= {("class 3", "class 4"), ("class 4", "class 3")}


@pytest.mark.parametrize(("value", "text"), [(0, "0"), (0.0123, "0.012"), (25.4, "25"), (123_456, "120,000")])
def test_areas_have_two_digits(value, text):
    assert rounded(value) == text


def test_a_legend_in_latin_letters_needs_no_matplotlib():
    code = "import sys, numpy; from hsitune.mapping.legend import beside_legend as draw\n"
    code += "draw(numpy.zeros((9, 9, 3), 'u1'), [('1 s\\xfcd', (1, 2, 3))]); sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
