import os
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """Whole runs go first, so that no worker is left alone with a long one at the end."""
    items.sort(key=lambda item: item.path.parent.name != "workflow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("AMBIGUITY_TEST_DATA"):
        pytest.skip("AMBIGUITY_TEST_DATA is not set")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def real_data():
    return Path(os.environ["AMBIGUITY_TEST_DATA"])
