"""Making a model of fitted members."""

from dataclasses import replace

from hsitune.data.fingerprints import telling_fingerprints
from hsitune.data.training_set import TrainingSet
from hsitune.pipeline.blend import Blend
from hsitune.pipeline.model import Model
from hsitune.pipeline.pipeline import Pipeline
from hsitune.spec.plan import Plan


def assemble(plan: Plan, data: TrainingSet, members: list[Pipeline], blend: Blend | None) -> Model:
    """With what it must know of its sensor, its scenes, its classes and the pixels that it was fitted on."""
    labels, sensor = plan.labels, plan.survey.sensor
    needs = sensor if any(member.model.shape.lidar for member in members) else replace(sensor, lidar=0)
    seen = telling_fingerprints(data.image.values[data.pixels.rows, data.pixels.columns])
    classes, appearance = tuple(data.classes.tolist()), plan.survey.appearance
    legend = labels.names, labels.colours
    return Model(needs, classes, members, *legend, seen, blend, appearance=appearance, joined=labels.joined)
