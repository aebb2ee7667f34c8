"""What `space: auto` stands for."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from hsitune.errors import UserError
from hsitune.methods import registry
from hsitune.methods.base import STAGES, Method
from hsitune.methods.classifier import PixelClassifier
from hsitune.methods.parameters import Choice, Domain
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.spec.space import Block, Option

PORTFOLIO = Path(__file__).with_name("portfolio.json")  # `python -m benchmarks.suite learn` writes it
# Left out of the models' own spaces, so that `svm: auto` stays as the papers have it.
PIXEL_DOMAINS: dict[str, Domain] = {"scaling": Choice(("standard", "global", "root"))}


def read_portfolio(file: str | None) -> list[Params]:
    try:
        settings = TypeAdapter(list[Params]).validate_json(Path(file or PORTFOLIO).read_bytes())
        return [Pipeline.of(params).params for params in settings]
    except OSError as error:
        raise UserError(f"search.portfolio: cannot read {file}: {error.strerror}.") from None
    except ValidationError:
        raise UserError(f'search.portfolio: {file} is not a JSON list such as [{{"model": "svm"}}].') from None


def auto_block() -> Block:
    return Block({stage: tuple(map(_option, registry.methods(stage))) for stage in STAGES})


def _option(method: type[Method]) -> Option:
    return Option(method, (PIXEL_DOMAINS if issubclass(method, PixelClassifier) else {}) | method.default_space())
