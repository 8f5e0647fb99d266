"""Settings for every test, docstring examples included."""

from importlib.util import find_spec

import matplotlib
import numpy as np
import pandas as pd
import pytest

import formulacv

matplotlib.use("Agg")


def pytest_collection_modifyitems(items):
    if not find_spec("skmisc"):  # an extra, which the example of loess needs
        items[:] = [item for item in items if item.name != "formulacv.models.smooth.loess.loess"]


@pytest.fixture(autouse=True)
def _fresh_state(doctest_namespace):
    import matplotlib.pyplot as plt

    doctest_namespace.update({name: getattr(formulacv, name) for name in formulacv.__all__})
    doctest_namespace.update(np=np, pd=pd)
    formulacv.set_seed(0)
    yield
    plt.close("all")
