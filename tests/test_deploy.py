"""deploy/, as far as it can be checked with no container or cluster."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from hsitune.cluster.overrides import NEWEST
from hsitune.offline import SWITCHES

DEPLOY = Path(__file__).parents[1] / "deploy"
SECRETS = {"RAY_AUTH_TOKEN": "a-token", "POSTGRES_PASSWORD": "a-password"}


def documents(name):
    return list(YAML(typ="safe").load_all(DEPLOY / "kubernetes" / name))


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_is_valid_and_closed(tmp_path):
    def config(**given):
        command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "--profile", "gpu", "config"]
        environment = {"PATH": os.environ["PATH"], "DATA": str(tmp_path)} | given
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    valid = config(**SECRETS)
    assert valid.returncode == 0, valid.stderr
    services = YAML(typ="safe").load(valid.stdout)["services"]
    assert services.keys() == {"head", "worker", "gpu-worker", "mlflow", "postgres"}
    assert {service["user"] for service in services.values()} == {"1000", "postgres"}
    tags = [service["image"] for service in services.values() if "build" in service and "image" in service]
    assert len(tags) == len(set(tags))
    (port,) = (port for service in services.values() for port in service.get("ports", ()))
    assert "127.0.0.1" in str(port)
    for missing in SECRETS:
        refused = config(**{name: value for name, value in SECRETS.items() if name != missing})
        assert refused.returncode
        assert missing in refused.stderr


def test_the_manifests_fit_the_kubernetes_schemas_and_rays_autoscaler():
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

    kubernetes = pytest.importorskip("kubernetes_validate")
    (cluster,), (job,), base = map(documents, ("raycluster.yaml", "rayjob.yaml", "base.yaml"))
    spec = cluster["spec"]
    assert job["spec"]["rayClusterSpec"] == spec
    assert tuple(map(int, spec["rayVersion"].split(".")[:2])) == NEWEST  # which the images get

    templates = [group["template"] for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]
    templates.append(job["spec"]["submitterPodTemplate"])
    pods = [{"apiVersion": "v1", "kind": "Pod"} | template for template in templates]
    for document in base + pods:
        kubernetes.validate(document, "1.34", strict=True)
    with pytest.raises(kubernetes.ValidationError):
        kubernetes.validate(pods[0] | {"spec": {"container": []}}, "1.34", strict=True)
    for pod in pods:
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert pod["metadata"]["labels"] == base[1]["spec"]["podSelector"]["matchLabels"]

    cluster["metadata"]["namespace"] = "default"
    kinds = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
    offers = {name: (kind["resources"]["CPU"], kind["resources"].get("GPU", 0)) for name, kind in kinds.items()}
    assert offers == {"headgroup": (0, 0), "cpu": (8, 0), "gpu": (4, 1)}


def test_the_images_set_every_switch_and_drop_root():
    text = (DEPLOY / "Dockerfile").read_text()
    for name, value in SWITCHES.items():
        assert f"{name}={value or chr(34) * 2}" in text
    assert [stage.split()[-2:] for stage in re.split("^FROM base.*", text, flags=re.M)[1:]] == [["USER", "1000"]] * 2


def test_the_slurm_script_parses():
    subprocess.run(["bash", "-n", DEPLOY / "search.sbatch"], check=True)
