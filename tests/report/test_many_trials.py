from benchmarks.report import generated_study


def test_a_report_on_2000_trials_is_small_and_finds_what_mattered(cli, workspace, tmp_path):
    generated_study(workspace)
    assert cli("report", "many", "-o", tmp_path / "many.html").code == 0
    page = (tmp_path / "many.html").read_text(encoding="utf-8")
    assert len(page) < 10_000_000
    foremost = page.partition('aria-label="Parameter importances"')[2].partition("</text>")[0]
    assert foremost.endswith(".n_bands")
