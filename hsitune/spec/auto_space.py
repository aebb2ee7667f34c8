"""What `space: auto` stands for."""

from hsitune.methods import registry
from hsitune.methods.base import STAGES, Method
from hsitune.methods.classifier import PixelClassifier
from hsitune.methods.parameters import Choice, Domain
from hsitune.spec.space import Block, Option

# Left out of the models' own spaces, so that `svm: auto` stays a classifier of single pixels.
PIXEL_DOMAINS: dict[str, Domain] = {"scaling": Choice(("standard", "global")), "vote": Choice((0, 2, 5))}


def auto_block() -> Block:
    return Block({stage: tuple(map(_option, registry.methods(stage))) for stage in STAGES})


def _option(method: type[Method]) -> Option:
    return Option(method, (PIXEL_DOMAINS if issubclass(method, PixelClassifier) else {}) | method.default_space())
