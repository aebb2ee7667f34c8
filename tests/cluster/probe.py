"""A plug-in whose trials note each epoch in a folder, and wait while a file there holds them."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import ray
import torch
from threadpoolctl import threadpool_info

import hsitune
from hsitune import cards
from hsitune.cluster import worker
from hsitune.methods.classifier import Classifier
from hsitune.methods.parameters import param

if ray.is_initialized() and ray.get_runtime_context().worker.mode == ray.WORKER_MODE:
    worker.CHECKPOINT_SECONDS = 0
    cards.problem, cards.name = lambda: "", str  # Ray's logical GPUs count as working

EVERY_PIXEL = 80  # of the generated scene's training set: only a refit sees them all


@hsitune.register
class Probe(Classifier):
    """The nearest class mean, with more mistakes at a higher level."""

    name = "probe"
    level: int = param(0, "names the trial")
    epochs: int = param(4, "steps")
    folder: str = param("", "for notes and holds")

    @property
    def steps(self):
        return self.epochs

    @property
    def size(self):
        return self.means_.size

    def fit(self, image, train, classes, context, resume=None):
        self.fit_inputs(image, classes)
        spectra = self.inputs(image, train.rows, train.columns)
        self.means_ = np.stack([spectra[train.labels == label].mean(0) for label in range(classes)])
        for self.epoch in range(resume["epoch"] + 1 if resume else 1, self.epochs + 1):  # noqa: B020
            self.note("refit" if len(train) == EVERY_PIXEL else "epoch", self.epoch)
            yield 0.0

    def snapshot(self):
        return {"epoch": self.epoch}

    def predict(self, image, rows, columns):
        if len(rows) > image.valid.size / 2:
            self.note("map", 0)
        nearest = ((self.inputs(image, rows, columns)[:, None] - self.means_) ** 2).sum(-1).argmin(1)
        nearest[: self.level] += 1
        return np.eye(len(self.means_), dtype=np.float32)[nearest % len(self.means_)]

    def note(self, what, epoch):
        folder, note = Path(self.folder), {"what": what, "model": self.name, "level": self.level, "epoch": epoch}
        if ray.is_initialized() and (context := ray.get_runtime_context()).worker.mode == ray.WORKER_MODE:
            import scipy.linalg  # noqa: F401  a BLAS that is loaded late

            note |= {"node": context.get_node_id(), "pid": os.getpid(), "cards": ray.get_gpu_ids()}
            note |= {"gpu": context.get_assigned_resources().get("GPU", 0), "package": hsitune.__file__}
            note["threads"] = max(torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info()))
            note["sees_scene"] = (folder.parent / "driver" / "cube.npy").exists()
        with (folder / "notes").open("a") as file:
            file.write(json.dumps(note) + "\n")
        if (folder / f"die-{self.level}").exists():
            os.kill(os.getpid(), signal.SIGKILL)  # as the kernel does when memory runs out
        if (folder / f"spoil-{self.level}").exists():
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        while any((folder / f"hold-{what}-{epoch}{level}").exists() for level in ("", f"-{self.level}")):
            time.sleep(0.05)


@hsitune.register
class ProbeNet(Probe):
    name = "probe_net"
    uses_gpu = True
