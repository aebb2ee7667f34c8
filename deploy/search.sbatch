#!/usr/bin/env bash
# A search on a Ray cluster that lasts as long as the job. With hsitune's environment active:
#   sbatch [--nodes 4] [--gpus-per-node 1] deploy/search.sbatch SPEC [options of hsitune run]
# A job that is pre-empted, or submitted again, goes on where the last one stopped.
#SBATCH --job-name=hsitune
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ RAY_ENABLE_UV_RUN_RUNTIME_ENV=0
# Other users can reach a compute node's ports, so every job has a token of its own.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
RAY_TMPDIR=$(mktemp -d /tmp/ray.XXXXXX)
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_TMPDIR
# With this file in its home, a head does not probe the clouds' metadata addresses.
echo '{}' >"$RAY_TMPDIR/ray_bootstrap_config.yaml"

address_of() { getent ahostsv4 "$1" | awk 'NR == 1 { print $1 }'; }
mapfile -t hosts < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 10000))
head=$(address_of "${hosts[0]}"):$port
common=(--block --num-gpus "${SLURM_GPUS_ON_NODE:-0}" --resources '{"TPU": 0}' --min-worker-port 0 --max-worker-port 0
    --dashboard-agent-listen-port 0 --object-store-memory $((2 * 1024 ** 3)))

# Ray's own output goes beside the job's.
exec 3>>"ray-$SLURM_JOB_ID.out"
steps=()
finish() {
    set +e
    kill "${steps[@]}"
    wait
    rm -rf "$RAY_TMPDIR"
    timeout 20 srun rm -rf "$RAY_TMPDIR"
} 2>&3
trap finish EXIT

# This script runs on the first node, and so does the driver, which keeps a core for itself.
HOME=$RAY_TMPDIR ray start --head --port $port --node-ip-address "${head%:*}" --include-dashboard false \
    --num-cpus $((SLURM_CPUS_PER_TASK > 1 ? SLURM_CPUS_PER_TASK - 1 : 1)) "${common[@]}" >&3 2>&3 &
steps+=($!)
until [[ -e $RAY_TMPDIR/ray/ray_current_cluster ]]; do
    kill -0 "${steps[0]}" 2>&3 || { echo "Ray's head did not start: see ray-$SLURM_JOB_ID.out." >&2 && exit 1; }
    sleep 1
done

for host in "${hosts[@]:1}"; do
    srun --nodes 1 --ntasks 1 --cpus-per-task "$SLURM_CPUS_PER_TASK" --nodelist "$host" \
        ray start --address "$head" --node-ip-address "$(address_of "$host")" \
        --num-cpus "$SLURM_CPUS_PER_TASK" "${common[@]}" >&3 2>&3 &
    steps+=($!)
done

hsitune run "$@" --address "$head"
