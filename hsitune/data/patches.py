"""Patches, cut batch by batch on the device that holds the image."""

import numpy as np
import torch
from torch import Tensor


class Patches:
    """Cuts N × channels × side × side patches. For an even side the labelled pixel sits at index side / 2.

    Where a patch covers no-data or leaves its sheet it mirrors its own other side, and failing that repeats its
    labelled pixel. So every valid pixel can be classified at every patch size, from its own window alone. Unless
    it `mirrors`, those places hold NaN instead.
    """

    def __init__(
        self,
        values: np.ndarray,
        valid: np.ndarray,
        side: int,
        device: str = "cpu",
        sheets: np.ndarray | None = None,
        mirrors: bool = True,
    ) -> None:
        self.side, self.mirrors = side, mirrors
        self.sheets = None if sheets is None else torch.from_numpy(sheets.astype(np.int32).ravel()).to(device)
        # torch warns of a read-only array, such as the image that workers share.
        self.values = torch.from_numpy(np.require(values, requirements=["C", "W"])).flatten(0, 1).to(device)
        index = np.where(valid, np.arange(valid.size).reshape(valid.shape), -1)
        self.index = torch.from_numpy(np.pad(index, side // 2, constant_values=-1)).to(device)
        grid = torch.arange(side)[:, None] * self.index.shape[1] + torch.arange(side)
        views = [view.rot90(turn) for view in (grid, grid.flip(0)) for turn in range(4)]
        self.offsets = torch.stack(views).flatten(1).to(device)  # the 8 flips and turns × side²

    def corners(self, rows: np.ndarray, columns: np.ndarray) -> Tensor:
        """The handle by which `cut` finds each pixel's patch."""
        return torch.from_numpy(rows.astype(np.int64) * self.index.shape[1] + columns).to(self.index.device)

    def cut(self, corners: Tensor, augment: bool = False) -> Tensor:
        index = self.index.view(-1)
        offsets = self.offsets[torch.randint_like(corners, 8)] if augment else self.offsets[0]
        sources = index[corners[:, None] + offsets].view(-1, self.side, self.side)
        centres = index[corners + self.side // 2 * (self.index.shape[1] + 1)][:, None, None]
        if self.sheets is not None:
            sources = torch.where(self.sheets[sources] == self.sheets[centres], sources, -1)
        for axis in (1, 2) if self.mirrors else ():
            sources = torch.where(sources < 0, sources.flip(axis), sources)
        pixels = self.values.index_select(0, torch.where(sources < 0, centres, sources).view(-1))
        if not self.mirrors:
            pixels.masked_fill_(sources.view(-1, 1) < 0, torch.nan)
        return pixels.view(len(corners), self.side, self.side, -1).permute(0, 3, 1, 2)
