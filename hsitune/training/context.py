"""The circumstances of one fit."""

import math
import time
from dataclasses import dataclass


class Diverged(ArithmeticError):
    """The loss or the output stopped being finite."""


class OutOfTime(Exception):
    """The search's time ran out in the middle of a fit."""


@dataclass
class Context:
    seed: int = 0
    device: str = "cpu"
    deadline: float = math.inf  # on this process's monotonic clock

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime
