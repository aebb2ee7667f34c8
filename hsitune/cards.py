"""Whether this process's GPU works. NVML counts cards that CUDA cannot use, as with an old driver or an old card."""

import warnings
from functools import cache


@cache
def problem() -> str:
    """Why one small operation fails on the card, or nothing if it works."""
    import torch

    # A driver that is too old is only warned of.
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            square = torch.ones(2, 2, device="cuda")
            (square @ square).sum().item()
        except (RuntimeError, AssertionError) as error:  # the latter from a build of torch with no CUDA
            causes = error, *(each.message for each in warned)
            said = [str(cause).strip().partition("\n")[0].rstrip(".") for cause in causes]
            return ". ".join(dict.fromkeys(said)) + "."
    return ""


def best_device() -> str:
    return "cpu" if problem() else "cuda"


def name(device: str) -> str:
    import torch

    return device if device == "cpu" else torch.cuda.get_device_name(device)
