import numpy as np
import pytest

from hsitune.data.splits.split import TRAIN, VALIDATION
from hsitune.errors import UserError
from hsitune.spec.plan import make_plan
from hsitune.study import preview
from tests.scenes import write_scene


def test_a_thinned_preview_of_scenes_on_disk_keeps_lone_pixels_and_no_data(tmp_path, monkeypatch):
    monkeypatch.setattr("hsitune.data.lazy.IN_MEMORY_BYTES", 0)
    spec = write_scene(tmp_path, {"reduce": {"uniform": {"n_bands": 3}}, "model": "knn"}, size=(300, 301), field=50)
    cube = np.load(tmp_path / "cube.npy")
    cube[:10] = np.nan
    np.save(tmp_path / "cube.npy", cube)
    np.save(tmp_path / "other.npy", cube + 0.1)
    first = spec["data"] | {"drop_bands": [0]}
    plan = make_plan(spec | {"data": [first, first | {"cube": str(tmp_path / "other.npy")}]})
    preview.save_preview(plan, tmp_path)

    stored, stride, train = (
        preview.read_preview(tmp_path),
        preview.preview_stride(plan.scene.size),
        plan.splits[0].train,
    )
    valid = plan.survey.valid[::stride, ::stride]
    assert stride > 1
    assert stored.sets.shape == valid.shape
    assert np.isin(stored.sets[train.rows // stride, train.columns // stride], (TRAIN, VALIDATION)).all()
    assert (stored.picture[~valid] == 255).all()
    assert stored.picture[valid].std() > 30
    assert np.isnan(stored.curves[0]).tolist() == [True] + [False] * 11
    assert stored.valid == 2 * 290 * 301
    means = [cube[10:][np.load(tmp_path / "labels.npy")[10:] == id_].mean(0) + 0.05 for id_ in (1, 2, 3, 4)]
    mean, low, high = stored.spectra.swapaxes(0, 1)
    assert np.isnan(mean[:, 0]).all()
    assert mean[:, 1:] == pytest.approx(np.array(means)[:, 1:], abs=0.1)
    assert (high - low)[:, 1:] == pytest.approx(2 * 1.28 * 0.3, abs=0.2)

    monkeypatch.setattr(preview, "FORMAT", 0)
    with pytest.raises(UserError, match="Upgrade hsitune"):
        preview.read_preview(tmp_path)
