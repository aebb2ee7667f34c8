"""A user with one small scene, who edits its files and types commands."""

import io
import json
import re
from base64 import b64decode

import numpy as np
import pytest
from mlflow.cli import gc
from mlflow.entities import ViewType
from PIL import Image

from hsitune.tracking.server import connect, tracking_uri
from hsitune.workspace import Workspace
from tests.scenes import generate

WEAK, STRONG = ({"reduce": {"uniform": {"n_bands": bands}}, "model": {"knn": {"k": [3, 5, 7]}}} for bands in (1, 8))


class Field:
    store = None  # the database behind a server

    def __init__(self, folder, cli):
        self.folder, self.cli, self.names = folder, cli, {1: "grass", 2: "soil", 3: "water"}
        self.cube, self.truth = generate((18, 18), 8, tuple(self.names), field=6, noise=0.6)
        self.set_wavelengths(400)
        self.label(swapped=False)

    def set_wavelengths(self, first):
        self.cube.tofile(self.folder / "cube.img")
        header = "ENVI\nsamples = 18\nlines = 18\nbands = 8\ndata type = 4\ninterleave = bip\nbyte order = 0\n"
        waves = ", ".join(str(first + 20 * band) for band in range(8))
        (self.folder / "cube.hdr").write_text(f"{header}wavelength units = nm\nwavelength = {{{waves}}}\n")

    def label(self, swapped):
        np.save(self.folder / "labels.npy", np.array([0, 2, 1, 3] if swapped else [0, 1, 2, 3])[self.truth])

    def running(self, space=STRONG, *words, name="field", **search):
        data = {"cube": "cube.hdr", "labels": "labels.npy", "classes": self.names}
        spec = {"name": name, "data": data, "split": {"protocol": "per_class", "train": 50}, "space": space}
        (self.folder / "spec.yaml").write_text(json.dumps(spec | {"search": {"trials": 2} | search}))
        return self.cli("run", self.folder / "spec.yaml", *words, "--json")

    def run(self, *arguments, **options):
        return self.running(*arguments, **options).json

    def predicting(self, model="field"):
        return self.cli("predict", model, self.folder / "cube.hdr", "-o", self.folder / "map.npy", "--json")

    def accuracy(self):
        """Of the last map."""
        return (np.load(self.folder / "map.npy") == self.truth).mean()

    def report(self, *words):
        """What --json says, and the page."""
        said = self.cli("report", *words, "-o", self.folder / "report.html", "--json").json
        return said, (self.folder / "report.html").read_text(encoding="utf-8")

    @property
    def client(self):
        return connect(Workspace())

    def aliases(self, name="field"):
        return {alias: int(number) for alias, number in self.client.get_registered_model(name).aliases.items()}

    def experiment(self, name="field"):
        return self.client.get_experiment_by_name(name).experiment_id

    def runs(self, experiment=None, view=ViewType.ACTIVE_ONLY):
        """The trials' by number, and the others."""
        runs = self.client.search_runs([experiment or self.experiment()], run_view_type=view)
        trials = [(int(run.data.tags["hsitune.trial"]), run) for run in runs if "hsitune.trial" in run.data.tags]
        assert len(dict(trials)) == len(trials)
        return dict(trials), [run for run in runs if "hsitune.trial" not in run.data.tags]

    def logged(self, number):
        """What MLflow shows of a version: its run's test score, and its report, which must hold its map."""
        run = self.client.get_run(self.client.get_model_version("field", str(number)).run_id)
        (scratch := self.folder / "logged").mkdir(exist_ok=True)
        self.client.download_artifacts(run.info.run_id, "", str(scratch))
        page = (scratch / "report.html").read_text(encoding="utf-8")
        shown = re.search(r"data:image/png;base64,([^\"]+)", page)[1]  # the map comes first
        shown, alone = Image.open(io.BytesIO(b64decode(shown))), Image.open(scratch / "figures/map.png")
        assert alone.crop((0, 0, *shown.size)).tobytes() == shown.tobytes()
        legend = np.asarray(alone)[:, shown.width :].reshape(-1, 3)
        assert all((legend == colour).all(1).any() for _, colour in shown.getcolors())
        return run.data.metrics["test_oa"], page

    def purge(self):
        """As `mlflow gc` is typed, with MLFLOW_TRACKING_URI set."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", uri := tracking_uri(Workspace()))
            gc.main(["--backend-store-uri", self.store or uri], standalone_mode=False)


def shown_score(page):
    return re.search(r"Test OA<b>(.*?)</b>", page)[1]
