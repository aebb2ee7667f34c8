"""Whether the winning blend is registered itself, or a small model that has learned its map."""

import math

from hsitune.cluster.worker import free_memory
from hsitune.data.training_set import TrainingSet
from hsitune.kernels.threads import threads
from hsitune.pipeline.distillation import distil
from hsitune.pipeline.model import Model
from hsitune.search.finalists import Jury
from hsitune.study.result import Distillation
from hsitune.training.context import Context

MANY_PIXELS = 500_000  # from which a blend's map is a wait
MORE_ERRORS = 0.1  # that a student may add, as a share of the blend's own
LEAST_LOSS, MOST_LOSS = 0.002, 0.015  # of OA, between which that allowance is held


def wanted(jury: Jury, blend: Model) -> bool:
    """On other ground a student of fields loses more than one of points, so it is kept for scenes that need it."""
    plan = jury.plan
    if not (jury.weighs and jury.verdict) or len(plan.groups) > 1:
        return False
    if plan.ensemble != "auto" or not plan.auto or blend.plugins:
        return plan.ensemble == "distilled"
    return math.prod(plan.scene.size) >= MANY_PIXELS or (jury.on_points and len(blend.members) > 1)


def distilled(jury: Jury, blend: Model, data: TrainingSet, cores: float) -> tuple[Model, Distillation | None]:
    """The model to register, and how a student did if one was taught."""
    if not wanted(jury, blend):
        return blend, None
    with threads(cores if math.prod(jury.plan.scene.size) >= MANY_PIXELS else 1):
        student = distil(blend, jury.plan.scene, data, Context(jury.plan.spec.search.seed))
    free_memory()
    if not student:
        return blend, None
    loss = student.errors - student.their_errors
    faithful = not student.forgot and loss <= min(max(MORE_ERRORS * student.their_errors, LEAST_LOSS), MOST_LOSS)
    kept = faithful or jury.plan.ensemble == "distilled"
    return student.model if kept else blend, Distillation(kept=kept, agreement=student.agreement, loss=loss)
