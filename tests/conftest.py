import os
from pathlib import Path

import pytest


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
