import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from hsitune.spec.document import bundled_specs, read_document
from hsitune.spec.load import validate
from hsitune.spec.plan import make_plan
from hsitune.spec.space_parser import parse_space
from tests.scenes import write_scene

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_bundled_specs_and_finds_them(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    assert (tmp_path / "site/hsitune/py.typed").exists()
    script = "from hsitune.spec.document import bundled_specs; print(*bundled_specs().values(), sep='\\n')"
    found = subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "site", check=True, capture_output=True)
    paths = [Path(line) for line in found.stdout.decode().splitlines()]
    assert all(path.is_relative_to(tmp_path) for path in paths)
    assert {path.stem for path in paths} == set(bundled_specs())


@pytest.mark.parametrize("name", bundled_specs())
def test_every_bundled_spec_can_run(name, tmp_path):
    """Its space is checked on a generated scene with LiDAR, as most of the scenes are downloads."""
    document = read_document(name)
    spec = validate(document)
    assert parse_space(document)
    generated = write_scene(tmp_path, size=(48, 48), bands=64, ids=tuple(range(1, 17)), field=6)
    np.save(tmp_path / "lidar.npy", np.random.default_rng(0).normal(size=(48, 48)))
    data = generated["data"] | ({"lidar": tmp_path / "lidar.npy"} if spec.data[0].scene != "indian_pines" else {})
    plan = make_plan(document.tree | {"data": data, "split": generated["split"]})
    assert not [note for note in plan.notes if "out of the comparison" in note]
