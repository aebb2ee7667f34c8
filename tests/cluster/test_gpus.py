"""With fakes, and with Ray's logical GPUs: no card is used."""

import json
import subprocess
import sys
import warnings

import pytest
import torch

from hsitune import cards
from hsitune.cluster.resources import Node
from hsitune.cluster.worker import Report
from hsitune.pipeline.validation import Progress
from tests.cluster.dispatching import dispatcher_on

CALLS = """
import json, os, sys, time
from hsitune.cluster.connection import connected
from hsitune.cluster.embedded import embedded
from hsitune.cluster.resources import Node, Request

def where(number):
    time.sleep(0.02 * (number % 3))
    return number, os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]

with embedded(Node("", 2, 2)), connected(None) as cluster:
    print(json.dumps(list(cluster.map(where, zip(range(100)), Request(1, 1), 8))))
"""


def test_a_card_that_cuda_cannot_use_is_explained(monkeypatch):
    def too_old(*_, **__):
        warnings.warn("Found GPU0 Tesla V100 which is of cuda capability 7.0.\nMinimum is 7.5.", stacklevel=1)
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")

    monkeypatch.setattr(cards, "problem", cards.problem.__wrapped__)
    monkeypatch.setattr(torch, "ones", too_old)
    assert cards.problem() == (
        "CUDA error: no kernel image is available. Found GPU0 Tesla V100 which is of cuda capability 7.0."
    )
    assert cards.best_device() == "cpu"
    monkeypatch.setattr(torch, "ones", lambda *size, device: torch.zeros(size))
    assert cards.best_device() == "cuda"


@pytest.mark.parametrize(("problem", "device", "at_once"), [("The driver is too old.", "cpu", 32), ("", "H100", 4)])
def test_networks_fill_the_cpus_if_the_card_fails(tmp_path, problem, device, at_once):
    dispatcher = dispatcher_on(Node("box", 32, 1), tmp_path, said := [])
    attempts = list(iter(dispatcher.next_attempt, None))
    assert len(attempts) == 4
    for attempt in attempts:
        assert dispatcher.report(attempt, Report(Progress(100, 1), "box", device=device, card_problem=problem))
    assert len(attempts + list(iter(dispatcher.next_attempt, None))) == at_once
    assert [message.endswith(problem) for message in said] == [True] * bool(problem)
    assert dispatcher.search.study.trials[0].device == device


def test_a_worker_keeps_its_card_from_call_to_call():
    ran = subprocess.run([sys.executable, "-c", CALLS], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    calls = json.loads(ran.stdout)
    assert [number for number, _, _ in calls] == list(range(100))
    assert sorted(card for _, card in {(pid, card) for _, pid, card in calls}) == ["0", "1"]
