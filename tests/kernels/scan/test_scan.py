import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from hsitune.kernels.scan import selective as scan
from tests.gpu.scans import SHAPES, assert_matches_reference

CPU = torch.device("cpu")


def test_reference_follows_the_recurrence():
    ones = torch.ones(1, 2, 1)
    delta, A = torch.tensor(2.0).expm1().log() * ones, torch.tensor([[-0.5]])
    y = scan.reference_scan(torch.tensor([[[1.0], [3.0]]]), delta, A, 5 * ones, 7 * ones, torch.tensor([0.1]))
    assert y.flatten().tolist() == pytest.approx([7 * 10 + 0.1, 7 * (10 / torch.e + 30) + 0.3])


@pytest.mark.parametrize("shape", [*SHAPES, (35, 81, 6, 3)])
def test_processor_scan_matches_the_reference(shape):
    assert_matches_reference(scan.selective_scan, shape)


def test_triton_scan_matches_the_reference_in_the_interpreter():
    pytest.importorskip("triton")
    command, root = [sys.executable, "-m", "tests.gpu.scans"], Path(__file__).parents[3]
    subprocess.run(command, cwd=root, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


def test_triton_scan_compiles_for_a_gpu(monkeypatch, tmp_path):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from hsitune.kernels.scan.on_gpu import backward, forward, sizes

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
    for kernel, constants in ((forward, sizes(81, 128, 16) | {"KEEP": True}), (backward, sizes(81, 128, 16))):
        signature = {name: "constexpr" if name in constants else "*fp32" for name in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature, constants)
        assert triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 2}).asm["cubin"]


def stand_in(u, delta, A, B, C, D=None, z=None, delta_bias=None, delta_softplus=False, return_last_state=False):
    """mamba-ssm's signature and layout, with the length last."""
    assert z is None and delta_bias is None and not return_last_state
    step, state, ys = F.softplus(delta) if delta_softplus else delta, 0, []
    for t in range(u.shape[2]):
        state = (step[:, :, t, None] * A).exp() * state + torch.einsum("ne,ns->nes", (step * u)[:, :, t], B[:, :, t])
        ys.append(torch.einsum("nes,ns->ne", state, C[:, :, t]))
    return torch.stack(ys, 2) + (0 if D is None else D[:, None] * u)


def unbuilt(*inputs, **options):
    raise RuntimeError("the extension was not built")


def install(monkeypatch, function):
    module = SimpleNamespace(selective_scan_fn=function)
    monkeypatch.setitem(sys.modules, "mamba_ssm.ops.selective_scan_interface", module)


def test_mamba_ssm_is_chosen_when_it_works(monkeypatch):
    install(monkeypatch, stand_in)
    random_state = torch.get_rng_state()
    with torch.inference_mode():
        assert scan.gpu_scan.__wrapped__(CPU) is scan.mamba_ssm_scan
    assert torch.equal(torch.get_rng_state(), random_state)
    assert_matches_reference(scan.mamba_ssm_scan, SHAPES[0])


@pytest.mark.parametrize("faulty", [unbuilt, lambda *inputs, **options: 2 * stand_in(*inputs, **options)])
def test_a_faulty_mamba_ssm_gives_way_to_triton(monkeypatch, faulty):
    install(monkeypatch, faulty)
    monkeypatch.setattr(scan, "triton_scan", lambda *inputs: scan.reference_scan(*inputs))
    assert scan.gpu_scan.__wrapped__(CPU) is scan.triton_scan


def test_plain_torch_is_the_last_resort(monkeypatch):
    install(monkeypatch, unbuilt)
    monkeypatch.setattr(scan, "triton_scan", unbuilt)
    with pytest.warns(UserWarning, match="not built"):
        assert scan.gpu_scan.__wrapped__(CPU) is scan.reference_scan
