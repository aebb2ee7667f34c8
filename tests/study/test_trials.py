from hsitune.spec.plan import make_plan
from hsitune.study.trials import describe
from tests.scenes import write_scene


def test_progress_names_only_the_parameters_that_can_differ(tmp_path):
    space = [
        {"reduce": {"pca": {"n_bands": 4}}, "model": {"svm": {"C": [3, 5], "kernel": "linear"}}},
        {"reduce": {"pca": {"n_bands": 6}}, "model": {"knn": {"k": 2}}},
    ]
    space = make_plan(write_scene(tmp_path, space)).space
    settings = [setting.params for setting in space.grid()]
    assert describe(settings[-1]) == "pca(n_bands=6) > knn(k=2)"
    assert [describe(params, space.fixed) for params in settings] == [
        "pca(n_bands=4) > svm(C=3)",
        "pca(n_bands=4) > svm(C=5)",
        "pca(n_bands=6) > knn",
    ]
    assert not make_plan(write_scene(tmp_path, "auto")).space.fixed
