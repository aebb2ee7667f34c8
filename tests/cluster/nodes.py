"""A Ray cluster of several nodes on this machine, in a process of its own: a line of JSON in, a line out."""

import json
import os
import sys
from contextlib import suppress
from unittest import mock

import psutil

from hsitune.cluster.overrides import keep_on_loopback

HIDE = 'for folder in "$1" "$2"; do mount -t tmpfs none "$folder" || exit; done; shift 2; exec "$@"'


def serve():
    keep_on_loopback()
    from ray._private import node, services
    from ray.cluster_utils import Cluster

    # The API server probes the clouds' metadata addresses.
    with mock.patch.object(node.Node, "start_api_server"):
        head = {"num_cpus": 0, "resources": {"TPU": 0}, "include_dashboard": False, "no_monitor": True}
        cluster = Cluster(initialize_head=True, head_node_args=head | {"include_log_monitor": False})
    start, nodes = services.start_ray_process, {}

    def add(cpus, gpus, hidden):
        prefix = ["unshare", "--mount", "sh", "-c", HIDE, "sh", *hidden] if hidden else []
        with mock.patch.object(services, "start_ray_process", lambda words, *a, **k: start(prefix + words, *a, **k)):
            added = cluster.add_node(num_cpus=cpus, num_gpus=gpus, resources={"TPU": 0})
        nodes[added.node_id] = added
        return added.node_id

    def kill(name):
        raylet = psutil.Process(nodes[name].all_processes["raylet"][0].process.pid)
        for process in (raylet, *raylet.children(recursive=True)):  # a worker would outlive its raylet by a second
            with suppress(psutil.NoSuchProcess):
                process.kill()
        cluster.remove_node(nodes[name], allow_graceful=False)

    def claim_version(version):
        client, key = cluster.head_node.get_gcs_client(), b"CLUSTER_METADATA"
        metadata = json.loads(client.internal_kv_get(key, b"cluster")) | {"ray_version": version}
        client.internal_kv_put(key, json.dumps(metadata).encode(), True, b"cluster")

    print(json.dumps(cluster.address), flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps({"add": add, "kill": kill, "claim_version": claim_version}[name](*arguments)), flush=True)
    for each in (*cluster.worker_nodes, cluster.head_node):
        each.kill_all_processes(check_alive=False)
    os._exit(0)


if __name__ == "__main__":
    serve()
