"""One setting of the three stages."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from hsitune.data.image import Image, Pixels
from hsitune.data.splits.split import digest
from hsitune.data.training_set import TrainingSet
from hsitune.methods import registry
from hsitune.methods.base import STAGES, Method, Shape
from hsitune.methods.classifier import Classifier
from hsitune.methods.filters.base import Filter
from hsitune.methods.reducers.base import Reducer
from hsitune.methods.storage import dump_method, load_method
from hsitune.pipeline.cache import Cache
from hsitune.training.context import Context

Params = dict[str, Any]  # such as {"model": "svm", "model.C": 10.0}


def stage_params(params: Mapping[str, Any], stage: str) -> dict[str, Any]:
    return {key.partition(".")[2]: value for key, value in params.items() if key.startswith(f"{stage}.")}


@dataclass
class Pipeline:
    reduce: Reducer
    filter: Filter
    model: Classifier

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        """Unfitted. A stage left out is `none`, and a parameter left out has its default."""
        methods: list[Any] = [registry.find(stage, params.get(stage, "none")) for stage in STAGES]
        return cls(*(method(**stage_params(params, method.stage)) for method in methods))

    @property
    def stages(self) -> tuple[Method, ...]:
        return self.reduce, self.filter, self.model

    @property
    def params(self) -> Params:
        params: Params = {}
        for method in self.stages:
            params[method.stage] = method.name
            params |= {f"{method.stage}.{name}": value for name, value in method.params.items()}
        return params

    @property
    def window(self) -> int:
        return self.filter.window + self.model.window - 1

    @property
    def uses_gpu(self) -> bool:
        return any(method.uses_gpu for method in self.stages)

    @property
    def costly(self) -> bool:
        return any(method.costly for method in self.stages)

    def reduced(self, shape: Shape) -> Shape:
        return replace(shape, bands=self.reduce.out_bands(shape))

    def inputs(self, shape: Shape) -> Iterator[tuple[Method, Shape]]:
        """Each stage with what it receives, which is worked out only once the stage before has been dealt with."""
        yield self.reduce, shape
        yield self.filter, (shape := self.reduced(shape))
        yield self.model, self.filter.filtered(shape)

    def problem(self, shape: Shape) -> str | None:
        return next(filter(None, (method.problem(given) for method, given in self.inputs(shape))), None)

    def prepare(self, data: TrainingSet, train: Pixels, context: Context, cache: Cache) -> Image:
        """Fit the reducer and the filter, or find them in the cache, and return what the model is to see."""
        labelled = train if self.reduce.supervised else None
        late = {name: value for name, value in self.reduce.params.items() if name in self.reduce.after_fit}
        early = {name: value for name, value in self.reduce.params.items() if name not in late}
        fit_key = digest(data.image_key, json.dumps([self.reduce.name, early, context.seed]), labelled or "")

        def fit_reducer() -> bytes:
            reducer = type(self.reduce)(**self.reduce.params)
            reducer.fit(data.image, labelled, context)
            return dump_method(reducer)

        def reduce() -> tuple[Reducer, Image]:
            reducer = load_method(cache.fit(fit_key, fit_reducer), **late)
            return reducer, reducer.apply(data.image)

        def smooth() -> tuple[Filter, Image]:
            smoother = type(self.filter)(**self.filter.params)
            smoother.fit(reduced)
            return smoother, reduced.sheetwise(smoother.apply)

        reduce_key = digest(fit_key, json.dumps(late))
        self.reduce, reduced = cache.stage(reduce_key, reduce)
        if self.filter.name == "none":
            return reduced
        self.filter, image = cache.stage(digest(reduce_key, json.dumps([self.filter.name, self.filter.params])), smooth)
        return image
