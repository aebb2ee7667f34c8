"""The report, on two small searches that share a workspace."""

import json
import re
import shutil
import subprocess
from html import escape, unescape
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import numpy as np
import pytest

import hsitune
from hsitune.report.tables import Measure, Table
from hsitune.spec.plan import make_plan
from hsitune.study.preview import read_preview
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.report.html.reading import Parsed, browse
from tests.scenes import write_scene

NAMES = {1: "=1+1", 2: "<b>a</b>", 5: "50% [wet], süd_1", 40: "../x", 300: "$a_$ </svg><script>fail()</script>"}
QUESTIONS = ["What was mapped", "How good the map is", "Which classes not to trust", "What to do next"]
BLOCK = "<i>x</i> & ../y"
PLUGIN = """
import hsitune
from sklearn.dummy import DummyClassifier

hsitune.register(DummyClassifier(), name="guess")
"""
MEASURE = """
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = (selector, value) => [...page.querySelectorAll(selector)].map(value);
    const size = text => parseFloat(getComputedStyle(text).fontSize);
    const scale = text => text.getScreenCTM ? Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b) : 1;
    return {
        page: page.documentElement.scrollWidth,
        letters: Math.min(...all("svg text, figure span, li, td", text => size(text) * scale(text))),
        tables: Math.max(...all("td, th", cell => cell.getBoundingClientRect().right)),
        answers: page.querySelector("header").getBoundingClientRect().bottom,
    };
}));
"""
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


@pytest.fixture(scope="module")
def searched(tmp_path_factory, ray_session, empty_database):
    """A network's search, and a comparison of band counts that also has a Pareto front."""
    folder = tmp_path_factory.mktemp("searched")
    home = shutil.copytree(empty_database, folder / "workspace")
    network = {"patch": 4, "width": 16, "stem_width": 2, "epochs": 3, "lr": {"low": 1e-4, "high": 3e-2, "log": True}}
    spec = write_scene(folder, {"model": {"amamnet": network}}, {"trials": 3}, ids=tuple(NAMES), noise=1.0)
    spec["data"]["classes"] = NAMES
    bands = {"name": BLOCK, "reduce": {"uniform": {"n_bands": [2, 6]}}, "model": {"knn": {"k": [1, 3, 5, 7, 9]}}}
    search = {"trials": 5, "compare": ["name", "n_bands"], "objective": ["oa", "n_bands"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        results = [
            hsitune.run(spec, home),
            hsitune.run(spec | {"name": "süd 1", "space": bands, "search": search}, home),
        ]
    return folder, *results


@pytest.fixture
def home(searched, tmp_path, monkeypatch):
    """A copy of the workspace, as the default one."""
    copy = shutil.copytree(searched[0] / "workspace", tmp_path / "copy")
    monkeypatch.setenv("HSITUNE_WORKSPACE", str(copy))
    return copy


@pytest.fixture
def report(cli, home, tmp_path):
    def write(name):
        outcome = cli("report", name, "-o", tmp_path / "report.html")
        assert outcome.code == 0, outcome.err
        return Parsed((tmp_path / "report.html").read_text(encoding="utf-8"))

    return write


def parent_run(name):
    client = connect(Workspace())
    (run,) = client.search_runs([client.get_experiment_by_name(name).experiment_id], "tags.`hsitune.role` = 'study'")
    return run, Path(unquote(urlparse(run.info.artifact_uri).path))


def test_a_report_shows_the_score_and_the_models_own_map(searched, home, report, tmp_path):
    folder, result, _ = searched
    page = report("field")
    assert {"Map", "Split", "Confusion matrix", "Leaderboard", "Slices", "Learning curves"} <= set(page.headings)
    assert page.says(f"{result.test.oa:.2%}")
    assert page.says(f"Position alone scores {result.split.position_only_oa:.1%}")
    assert page.says("the input of amamnet's last layer")
    assert page.headings[:5] == [*QUESTIONS, "Map"]
    assert page.says(f"{result.test.oa:.0%} right")
    assert page.says("from among the training pixels")
    settings = [text for text in page.texts if text.startswith("amamnet(")]  # the leaderboard's
    assert [re.findall(r"(\w+)=", text) for text in settings] == [["lr"]] * 3

    colours = read_preview(home / "studies/field" / result.study).colours
    mapped = hsitune.load("field").predict(np.load(folder / "cube.npy"))
    shown = page.images["The winner's map"]
    assert (shown[:: len(shown) // 40, :: len(shown) // 40] == [[colours[id_] for id_ in row] for row in mapped]).all()
    run, files = parent_run("field")
    assert (files / "report.html").read_bytes() == (tmp_path / "report.html").read_bytes()
    assert run.info.status == "FINISHED"


def test_users_text_stays_text(report):
    page = report("süd 1")
    assert {"Comparison", "Pareto front", "Chosen bands", "Accuracy and bands", "Importance"} <= set(page.headings)
    assert all(page.says(text) for text in (*NAMES.values(), BLOCK))
    assert "registered" in page.texts  # on the front
    assert "script" not in dict(page.tags)
    assert not {"a", "x"} & set(page.texts)  # as they would be inside real tags
    addresses = [found[key] for _, found in page.tags for key in ("src", "href") if key in found]
    assert {address.partition(":")[0] for address in addresses} == {"data"}
    assert len([caption for caption in page.images if caption.startswith(BLOCK)]) == 2
    _, files = parent_run("süd 1")
    assert all(re.fullmatch(r"[a-z0-9_-]+\.(svg|png)", file.name) for file in (files / "figures").iterdir())
    assert "2 <b>a</b>" in ElementTree.parse(files / "figures/confusion.svg").getroot().itertext()


@pytest.mark.parametrize("name", ["<b>a</b>", "=1+1", "50% [wet], süd_1", "../x"])
def test_a_study_cannot_have_a_name_that_is_not_a_file_name(name, cli, home, save_spec, tmp_path):
    refused = cli("run", save_spec(write_scene(tmp_path) | {"name": name}))
    assert (refused.code, "cannot name a folder" in refused.err) == (2, True)
    assert "There is no study named" in cli("report", name).err


def test_the_run_leaves_mlflow_what_reproduces_it(searched, home, tmp_path):
    _, result, compared = searched
    run, files = parent_run("field")
    assert {"map.png", "confusion.svg", "progress.svg"} <= {file.name for file in (files / "figures").iterdir()}
    assert Parsed((files / "report.html").read_text(encoding="utf-8")).says(f"{result.test.oa:.2%}")
    plan = make_plan(shutil.copy(files / "spec.yaml", searched[0] / "logged.yaml"))
    assert plan.identity == result.study
    assert [each.dataset.digest for each in run.inputs.dataset_inputs] == [plan.survey.digest]

    client = connect(Workspace())
    version = client.get_model_version("field", "1")
    assert f"OA {result.test.oa:.2%}" in version.description
    assert "test_oa" in version.tags
    assert {"seed.search", "seed.split", "version.torch", "version.hsitune"} <= run.data.tags.keys()
    names = {run.info.run_name for run in client.search_runs([client.get_experiment_by_name("süd 1").experiment_id])}
    assert f"0: uniform > knn (name={BLOCK}, n_bands=2)" in names
    logged = shutil.copy(parent_run("süd 1")[1] / "spec.yaml", searched[0] / "logged.yaml")
    assert make_plan(logged).identity == compared.study


def test_an_unfinished_study_is_reported_without_its_scene(searched, home, report):
    _, result, _ = searched
    study = home / "studies/field" / result.study
    header = (study / "study.json").read_text()
    (study / "study.json").write_text(header.replace("cube.npy", "gone.npy"))
    page = report("field")
    assert page.says("The t-SNE is left out")
    assert "The winner's map" in page.images

    for name in ("result.json", "finished"):
        (study / name).unlink()
    shutil.rmtree(study / "tested")
    journal = (study / "study.journal").read_bytes().splitlines(keepends=True)
    (study / "study.journal").write_bytes(b"".join(journal[:-2]) + journal[-2][:50])  # killed in mid-write
    page = report("field")
    assert page.says("has not finished")
    assert page.says("1 not ended")
    assert not page.says("Test OA")
    assert {"Scene", "Split", "Leaderboard"} <= set(page.headings)


def test_a_failure_to_draw_costs_no_model_and_a_plug_in_is_reported_later(home, report, monkeypatch, tmp_path, capsys):
    def fail(record):
        raise ZeroDivisionError("no ink")

    (plugin := tmp_path / "plugin.py").write_text(PLUGIN)
    spec = write_scene(tmp_path, {"model": ["svm", "guess"]}) | {"name": "other", "plugins": [plugin]}
    monkeypatch.setattr("hsitune.methods.plugins.active", active := {})
    with monkeypatch.context() as patch:
        patch.setattr("hsitune.search.explain.build_page", fail)
        result = hsitune.run(spec)
    assert result.model == "models:/other/1"
    assert "its report was not logged: no ink" in capsys.readouterr().err
    active.clear()
    plugin.unlink()
    assert "guess" in report("other").texts


def test_the_listing_has_scores_and_aliases(searched, home, cli):
    _, result, _ = searched
    listed = cli("list", "--json").json
    assert [(row["name"], row["aliases"]) for row in listed["versions"]] == [
        ("field", ["champion"]),
        ("süd 1", ["champion"]),
    ]
    one = cli("list", "field", "--json").json
    assert [row["test"]["oa"] for row in (*one["studies"], *one["versions"])] == [result.test.oa] * 2
    assert one["studies"][0]["trials"] == result.trials.model_dump()
    assert f"{100 * result.test.oa:.2f}" in cli("list").out
    assert "Did you mean field" in cli("list", "feild").err


def test_a_result_is_a_table_in_a_notebook(searched):
    _, _, result = searched
    frame = result.to_dataframe()
    assert len(frame) == 10
    assert frame.loc[result.best.trial, "validation_oa"] == result.best.validation["oa"]
    assert frame.loc[result.best.trial, "model.k"] == result.best.params["model.k"]
    assert Parsed(result._repr_html_()).says(f"OA {result.test.oa:.2%}")


@needs_chromium
def test_a_browser_finds_no_error_and_no_request(report, tmp_path):
    report("süd 1")
    page = tmp_path / "report.html"

    def complaints():
        """The page's policy turns every script and every request into a message on the console."""
        opened = browse(page, "--enable-logging=stderr", "--dump-dom")
        assert b"<h2>Comparison</h2>" in opened.stdout
        return [line for line in opened.stderr.decode().splitlines() if ":CONSOLE" in line]

    assert complaints() == []
    page.write_bytes(page.read_bytes().replace(b"</h1>", b'</h1><img src="beside.png"><script>fail()</script>'))
    assert len(complaints()) >= 2


@needs_chromium
def test_the_page_fits_a_phone_a_laptop_and_paper(report, tmp_path, monkeypatch):
    wide = Table(
        "Wide", ["row", *(f"a_long_name_of_model_{k}" for k in range(20))], [["a", *[Measure(99, 10, 2)] * 20]]
    )
    monkeypatch.setattr("hsitune.report.html.model_sections.printed_tables", lambda *_, **__: [wide])
    headings = report("süd 1").headings
    page = tmp_path / "report.html"
    html = page.read_text(encoding="utf-8")
    as_printed = html.replace("@media screen", "@media speech").replace("@media print", "@media all")
    frames = [(html, 390), (html, 1280), (as_printed, 688)]  # A4 less its margins
    measuring = "".join(f'<iframe width={width} srcdoc="{escape(text)}"></iframe>' for text, width in frames)
    (tmp_path / "measuring.html").write_text(f"<meta charset=utf-8>{measuring}<script>{MEASURE}</script>", "utf-8")
    dom = browse(tmp_path / "measuring.html", "--hide-scrollbars", "--dump-dom").stdout.decode()
    phone, laptop, paper = json.loads(re.search("<body>(.*)</body>", dom)[1])
    assert [each["page"] for each in (phone, laptop, paper)] == [390, 1280, 688]
    assert min(each["letters"] for each in (phone, laptop, paper)) >= 11
    assert paper["tables"] <= 688
    assert laptop["answers"] < 720

    if shutil.which("pdftotext"):
        browse(page, "--no-pdf-header-footer", f"--print-to-pdf={tmp_path / 'report.pdf'}")
        text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True)
        assert text.count("99.00") == 20
        # A heading is followed by one paragraph. If that is all that is left on the sheet, its figure is on the next.
        openings = {f"{heading} {text}" for heading, text in re.findall("<h2>(.*)</h2>\n<p>(.*)</p>\n<div", html)}
        endings = tuple("".join(unescape(each).split()) for each in (*headings, *openings))
        assert [sheet for sheet in text.split("\f") if "".join(sheet.split()).endswith(endings)] == []
