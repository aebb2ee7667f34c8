import csv
import io

from hsitune.pipeline.validation import Progress
from hsitune.report.tables import Measure, Table
from hsitune.study.pareto import pareto_front
from hsitune.study.trials import Trial


def test_csv_has_numbers_and_no_formula():
    table = Table("t", ["name", "@oa"], [["=1+1", Measure(-1.5, 0.25, 2)], ['a, "b"', "-"]])
    assert list(csv.reader(io.StringIO(table.csv()))) == [
        ["name", "'@oa", "'@oa deviation"],
        ["'=1+1", "-1.5", "0.25"],
        ['a, "b"', "-", ""],
    ]


def test_text_cannot_break_out_of_a_cell():
    table = Table("t", ["name"], [["a|b\nc"], [r"\input{x} & $"]])
    assert r"| a\|b c |" in table.markdown()
    assert r"\textbackslash{}input\{x\} \& \$ \\" in table.latex()


def test_the_front_holds_exactly_the_unbeaten_trials():
    points = [(0.9, 30), (0.9, 20), (0.8, 25), (0.7, 5), (0.7, 5), (0.95, 40), (0.6, 5)]
    trials = [
        Trial(
            number=number, group=0, block=0, params={}, state="complete",
            progress=Progress(scores={"oa": oa, "brier": 0.1}, costs={"n_bands": bands}),
        )
        for number, (oa, bands) in enumerate(points)
    ]  # fmt: skip
    assert [trial.number for trial in pareto_front(trials, ["oa", "n_bands"])] == [5, 1, 3]
