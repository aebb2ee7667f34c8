from tests.methods.networks.test_networks import NAMES, SMALL
from tests.scenes import write_scene

# Fifteen epochs of so few pixels are a few dozen steps, in which the smallest of the papers' rates go nowhere.
CHANGES = {name: {"lr": 1e-3} | SMALL.get(name, {}) for name in ("hit", "smesc")}


def test_every_network_learns_an_easy_scene(tmp_path, ray_session, workspace, cli, save_spec):
    models = {name: {"patch": 9, "epochs": 15} | CHANGES.get(name, {}) for name in NAMES}
    search = {"compare": ["model"], "trials": 1}
    spec = write_scene(tmp_path, {"model": models}, search, size=(48, 24), bands=31, field=12)
    spec["split"]["train"] = 40
    result = cli("run", save_spec(spec), "--json").json
    scores = {row["label"]["model"]: row["test"]["oa"] for row in result["comparison"]}
    assert scores.keys() == models.keys()
    assert {name: score for name, score in scores.items() if score < 0.8} == {}
