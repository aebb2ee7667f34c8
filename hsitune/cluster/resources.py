"""What machines offer, and how many trials that makes room for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hsitune.errors import UserError
from hsitune.spec.schema import Resources

GPU_SHARE = 0.25  # these networks are small, so four share a card
MOST_THREADS = 8  # that one fit gains from
RETRIES = 2  # after a worker dies


@dataclass(frozen=True)
class Request:
    """What one trial or task holds."""

    cpu: float
    gpu: float = 0.0


@dataclass(frozen=True)
class Node:
    id: str
    cpus: float
    gpus: float = 0.0

    def room(self, request: Request) -> int:
        """How many fit at once. A share of a card cannot span two cards."""
        by_cpu = _times(self.cpus, request.cpu)
        if not request.gpu:
            return by_cpu
        cards = int(self.gpus)
        return min(by_cpu, cards * _times(1, request.gpu) if request.gpu < 1 else _times(cards, request.gpu))


def _times(whole: float, part: float) -> int:
    return math.floor(whole / part + 1e-6)


def request_for(nodes: Sequence[Node], asked: Resources, uses_gpu: bool) -> Request:
    cpu = asked.cpu or 1.0
    if not uses_gpu:
        return Request(cpu)
    if asked.gpu is not None:
        return Request(cpu, asked.gpu)
    shared = Request(cpu, GPU_SHARE)
    return shared if any(node.room(shared) for node in nodes) else Request(cpu)


def slots_for(nodes: Sequence[Node], asked: Resources, uses_gpu: bool) -> dict[Request, int]:
    """How many workers of each kind fit: those with a GPU first, then plain ones on the CPUs that are left."""
    plain, best = request_for(nodes, asked, False), request_for(nodes, asked, uses_gpu)
    slots = {best: sum(node.room(best) for node in nodes)}
    if best.gpu:
        slots[plain] = sum(node.room(plain) for node in nodes) - slots[best]
    return slots


def check_fit(nodes: Sequence[Node], asked: Resources, grows: bool) -> None:
    """Refuse a trial that no node can hold, unless nodes may yet be added."""
    request = request_for(nodes, asked, bool(asked.gpu))
    if request.gpu > 1 and request.gpu % 1:
        raise UserError(f"search.resources asks for {request.gpu:g} GPU a trial. Ask for part of one, or whole ones.")
    if grows or any(node.room(request) for node in nodes):
        return
    cpus, gpus = max(node.cpus for node in nodes), max(node.gpus for node in nodes)
    if not cpus:
        raise UserError("No node of the cluster has a CPU for trials. Start a worker, then run this again.")
    where = " on any one node" if len(nodes) > 1 else ""
    if request.gpu > gpus:
        kind, wanted, present = "GPU", request.gpu, gpus
    else:
        kind, wanted, present = "CPU", request.cpu, max(node.cpus for node in nodes if node.gpus >= request.gpu)
    raise UserError(
        f"search.resources asks for {wanted:g} {kind} a trial, and {present:g} are available{where}. "
        f"Ask for fewer, or name a larger cluster with --address."
    )
