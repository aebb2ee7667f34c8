import pytest

from hsitune.spec.plan import make_plan


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("paper_000_comparison", 12),
        ("paper_000_ablations", 9),
        ("paper_000_label_shares", 9),
        ("paper_003_pairings", 8),
        ("classifiers_laptop", 22),
    ],
)
def test_every_row_of_the_table_can_run(name, rows):
    split = "split={protocol: per_class, train: 50, small_class: 15}"  # Hong's masks would need a download
    assert len(make_plan(name, [split, "search.repeats=1"]).groups) == rows
