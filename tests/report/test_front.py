from types import SimpleNamespace

import pytest

from hsitune.report.front import pareto_table
from hsitune.study.result import Finalist


def finalist(*members):
    params = {"reduce": "none", "filter": "none", "model": "knn"}
    figures = {"validation": {"oa": 0.9}, "costs": {"n_bands": 3}}
    return Finalist(trial=members[0], params=params, epoch=0, members=members, **figures)


@pytest.mark.parametrize(("members", "marked"), [([2], [0, 1]), ([3], [0, 0, 1]), ([1, 2], [0, 0, 1])])
def test_the_registered_model_is_marked_wherever_it_lies(members, marked):
    result = SimpleNamespace(objectives=["oa", "n_bands"], pareto=[finalist(1), finalist(2)], best=finalist(*members))
    assert [row[-1].count("(registered") for row in pareto_table(result).rows] == marked
