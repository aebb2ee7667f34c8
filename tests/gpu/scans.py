"""Comparing a scan with the reference. Run as a module, it does so for Triton's on the processor."""

import torch

from hsitune.kernels.scan.selective import reference_scan, triton_scan

SHAPES = [(2, 7, 19, 5), (1, 1, 1, 1), (2, 3, 32, 16)]  # batch, length, channels, state


def assert_matches_reference(scan, shape, device="cpu", tolerance=1e-4):
    batch, length, channels, size = shape
    torch.manual_seed(0)
    x, delta = torch.randn(2, batch, length, channels)
    B, C = torch.randn(2, batch, length, size)
    inputs = [x, 3 * delta - 2, -8 * torch.rand(channels, size), B, C, torch.randn(channels)]
    dy, results = torch.randn_like(x), []
    for function, place in ((scan, device), (reference_scan, torch.float64)):
        placed = [part.clone().to(place).requires_grad_() for part in inputs]
        y = function(*placed)
        results.append([part.cpu().double() for part in (y, *torch.autograd.grad(y, placed, dy.to(place)))])
    for ours, expected in zip(*results, strict=True):
        torch.testing.assert_close(ours, expected, rtol=tolerance, atol=tolerance * max(1, expected.abs().max().item()))
    with torch.no_grad():
        torch.testing.assert_close(scan(*(part.to(device) for part in inputs)).cpu(), results[0][0].detach().float())


if __name__ == "__main__":
    for shape in SHAPES:
        assert_matches_reference(triton_scan, shape)
