"""The parts that the transformers share. Tokens are N × T × D."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.kernels.tokens import leading, self_attention


def split_heads(tokens: Tensor, heads: int) -> Tensor:
    return tokens.unflatten(-1, (heads, -1)).transpose(1, 2)


def attend(q: Tensor, k: Tensor, v: Tensor, heads: int, scale: float | None = None, dropout: float = 0.0) -> Tensor:
    """Multi-head attention, between its input and output layers."""
    q, k, v = (split_heads(part, heads) for part in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, scale=scale).transpose(1, 2).flatten(2)


def heads_problem(name: str, width: int, heads: int) -> str | None:
    return f"{name}'s width of {width} must divide by its {heads} heads" if width % heads else None


def start_small(*modules: nn.Module) -> None:
    """Start each linear layer within as vision transformers do: a deviation of 0.02, and no bias."""
    for layer in nn.ModuleList(modules).modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class EncoderLayer(nn.Module):
    """Self-attention, then a perceptron, each after a layer norm and added to its input."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float, bias: bool, scale: float | None) -> None:
        super().__init__()
        self.heads, self.scale = heads, scale
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width, bias)
        self.project = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.perceptron = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Dropout(dropout))
        self.perceptron.extend([nn.Linear(hidden, width), nn.Dropout(dropout)])

    def forward(self, tokens: Tensor, last: bool = False) -> Tensor:
        """Only the class token of the `last` layer is used, so only that is computed."""
        wanted = 1 if last else None
        read = self_attention(self.qkv(self.norm(tokens)), self.heads, self.scale, wanted)
        tokens = leading(tokens, wanted) + self.project(read)
        return tokens + self.perceptron(tokens)


class ClassToken(nn.Module):
    """Puts a learned token first, and adds learned positions. The deviations are those of their starting values."""

    def __init__(self, count: int, width: int, dropout: float, deviations: tuple[float, float]) -> None:
        super().__init__()
        self.token = nn.Parameter(deviations[0] * torch.randn(1, 1, width))
        self.positions = nn.Parameter(deviations[1] * torch.randn(count + 1, width))
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.dropout(torch.cat([self.token.expand(len(tokens), 1, -1), tokens], 1) + self.positions)


class Tokenizer(nn.Module):
    """SSFTT's: each of a few tokens is a weighted mean of all pixels."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.scores, self.values = nn.Linear(width, count, bias=False), nn.Linear(width, width, bias=False)
        nn.init.xavier_normal_(self.scores.weight)
        nn.init.xavier_normal_(self.values.weight)

    def forward(self, pixels: Tensor) -> Tensor:
        tokens = self.scores(pixels).mT.softmax(2) @ pixels
        return self.values(tokens.clone())  # which unpacks them: so few are quicker in torch
