import pytest
import ray
import torch

import hsitune
from hsitune.cluster import connection as cluster
from hsitune.cluster import dispatcher
from hsitune.cluster.resources import Node, Request, check_fit, slots_for
from hsitune.spec.schema import Resources
from tests.scenes import write_scene

MIXED = [Node("head", 0), Node("cards", 16, 2), Node("plain", 8)]
no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


@pytest.mark.parametrize(
    ("nodes", "asked", "networks", "slots"),
    [
        (MIXED, {}, True, {Request(1, 0.25): 8, Request(1): 16}),
        (MIXED, {}, False, {Request(1): 24}),
        (MIXED, {"gpu": 0}, True, {Request(1): 24}),
        (MIXED, {"gpu": 0.4}, True, {Request(1, 0.4): 4, Request(1): 20}),  # two to a card, and none across two
        (MIXED, {"cpu": 5, "gpu": 0.1}, True, {Request(5, 0.1): 3, Request(5): 1}),
        (MIXED, {"gpu": 2}, True, {Request(1, 2): 1, Request(1): 23}),
        ([Node("laptop", 2)], {"cpu": 0.1}, True, {Request(0.1): 20}),
    ],
)
def test_slots(nodes, asked, networks, slots):
    assert slots_for(nodes, Resources(**asked), networks) == slots


@pytest.mark.parametrize(
    ("nodes", "asked", "message"),
    [
        (MIXED, {"cpu": 20}, "20 CPU a trial, and 16 are available on any one node"),
        (MIXED, {"gpu": 3}, "3 GPU a trial, and 2 are available"),
        (MIXED[:1], {}, "Start a worker"),
    ],
)
def test_what_no_node_can_hold_is_refused_unless_the_cluster_grows(nodes, asked, message):
    with pytest.raises(hsitune.UserError, match=message):
        check_fit(nodes, Resources(**asked), grows=False)
    check_fit(nodes, Resources(**asked), grows=True)


@no_gpu
def test_a_missing_gpu_fails_before_anything_starts_or_is_written(tmp_path, cli, save_spec, monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", None)
    spec = save_spec(write_scene(tmp_path, search={"trials": 1, "resources": {"gpu": 1}}))
    outcome = cli("run", spec, "--workspace", tmp_path / "new")
    assert outcome.code == 2
    assert "asks for 1 GPU a trial, and 0 are available" in outcome.err
    assert not (tmp_path / "new").exists()


@no_gpu
def test_a_cluster_that_grows_is_asked_for_nodes_until_the_driver_stops(tmp_path, ray_session, workspace, monkeypatch):
    def pending():
        return [
            group["bundles"][0] for group in ray.util.placement_group_table().values() if group["state"] == "PENDING"
        ]

    def stop(display, message):
        if message.startswith("Waiting for a worker with 1 CPU and 0.5 GPU"):
            demand.extend(pending())
            raise KeyboardInterrupt

    demand = []
    monkeypatch.setattr(cluster, "_has_autoscaler", lambda: True)
    monkeypatch.setattr(dispatcher, "PATIENCE", 0)
    monkeypatch.setattr("hsitune.report.terminal.progress.Display.say", stop)
    space = {"model": {"cnn": {"lr": [1e-4, 1e-3, 1e-2]}}}
    with pytest.raises(KeyboardInterrupt):
        hsitune.run(write_scene(tmp_path, space, {"trials": 3, "resources": {"gpu": 0.5}}))
    assert demand == [{"CPU": 1, "GPU": 0.5}] * 2
    assert not pending()
