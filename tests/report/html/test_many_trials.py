import re

from tests.report.html.many_trials import generated_study


def test_a_report_on_2000_trials_is_small_and_finds_what_mattered(cli, workspace, tmp_path):
    generated_study(workspace)
    assert cli("report", "many", "-o", tmp_path / "many.html").code == 0
    page = (tmp_path / "many.html").read_text(encoding="utf-8")
    assert len(page) < 10_000_000
    bars = page.partition('aria-label="Parameter importances"')[2].partition("</svg>")[0]
    texts = re.findall(">([^<]+)</text>", bars)
    shares = {name: int(share.rstrip("%")) for name, share in zip(texts[::2], texts[1::2], strict=True)}
    # The made-up scores depend on the band count alone, and so on the reducer, whose range it is.
    assert sum(share for name, share in shares.items() if name.endswith(("n_bands", "reduce"))) >= 90
