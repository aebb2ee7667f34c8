"""Networks that take a cube and LiDAR together."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Range

RECIPE_SPACE: dict[str, Any] = {
    "lr": Range(1e-5, 3e-3, log=True),
    "weight_decay": Range(1e-6, 1e-2, log=True),
    "batch_size": [32, 64, 128],
}
PATCH_SPACE: dict[str, Any] = RECIPE_SPACE | {"patch": Range(5, 13, step=2), "augment": [False, True]}


class FusionNetwork(Network):
    """It is refused on a scene with no LiDAR, unless `sources` asks for the cube alone."""

    usual_lidar = 1

    def problem(self, shape: Shape) -> str | None:
        if self.sources == "all" and not shape.lidar:
            return f"{self.name} fuses a cube with LiDAR, and the scene has no LiDAR (add data.lidar)"
        return super().problem(shape)


class Sources:
    """The inputs of a network's two branches. A lone source feeds both, so that the network keeps every layer."""

    def __init__(self, shape: Shape) -> None:
        self.hsi, self.lidar = shape.bands or shape.lidar, shape.lidar or shape.bands

    def split(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """N × channels × P × P to the cube's part and the LiDAR's, each with its channels innermost."""
        pixels = patches.permute(0, 2, 3, 1)
        hsi, lidar = pixels[..., : self.hsi].contiguous(), pixels[..., -self.lidar :].contiguous()
        return hsi.permute(0, 3, 1, 2), lidar.permute(0, 3, 1, 2)


def centre(patches: Tensor) -> Tensor:
    """N × channels × P × P to the classified pixel's N × channels."""
    return patches[..., patches.shape[-2] // 2, patches.shape[-1] // 2]


def scaled(channels: int, factor: float) -> int:
    return max(1, round(channels * factor))


def as_in_tensorflow[Module: nn.Module](module: Module, draw: Callable[[Tensor], Tensor]) -> Module:
    """Draw the weights, zero the biases, and take TensorFlow's batch-norm epsilon.

    Biases and norms are exempt from weight decay, which then has the gradient of the papers' penalty on the weights.
    """
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.eps = 1e-3
        elif isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
            draw(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    for weight in module.parameters():
        vars(weight)["no_weight_decay"] = weight.ndim == 1
    return module
