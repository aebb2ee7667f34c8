"""A dispatcher of networks, with no Ray behind it."""

from unittest.mock import Mock

from hsitune.cluster.connection import Cluster
from hsitune.cluster.dispatcher import Dispatcher
from hsitune.search.driver import Driver
from hsitune.search.journal import Study
from hsitune.spec.plan import make_plan
from hsitune.spec.schema import Resources
from tests.scenes import write_scene


def dispatcher_on(node, folder, said):
    space = {"model": {"cnn": {"lr": {"low": 1e-4, "high": 1e-2}}}}
    plan = make_plan(write_scene(folder, space, {"time": "1h", "trials": 99, "sampler": "random"}))
    driver = Driver(Study(folder, plan), lambda trial: None)
    return Dispatcher(driver, Mock(), Cluster([node], True), Resources(), said.append)
