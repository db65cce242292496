"""Fixtures import what they need themselves, as a bare GPU node lacks some of it."""

import os
import shutil
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """Whole runs go first, so that no worker is left alone with a long one at the end."""
    with_runs = {item.path for item in items if "new_project" in item.fixturenames}
    items.sort(key=lambda item: item.path not in with_runs)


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


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    """Makes projects, also for fixtures of a wider scope. Their paths have a space."""
    from tests.projects import Project

    return lambda: Project(tmp_path_factory.mktemp("my study"))


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs Chromium and its driver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update", "window-size=1300,900"]
    if os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as chromium:
        yield chromium


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    from tests.clinic import Clinic

    return Clinic(tmp_path_factory.mktemp("clinic"))
