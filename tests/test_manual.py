"""The examples of the README, the manual and the docstrings run, and the manual's links lead on."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from ambiguity.reference import reference, schema
from ambiguity.sleep.simulate import simulated_files
from ambiguity.studies import Config, load
from ambiguity.workflow.reading import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [
    file for file in sorted(ROOT.glob("src/**/*.py")) if ">>> " in file.read_text("utf-8")
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if page.stem != "tutorial"]  # which has a test of its own
    return [pytest.param(page, id=page.stem) for page in pages if blocks(page, language)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages_with("python"))
def test_a_pages_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.stem == "sleep":
        for name, content in zip(["night", "night-hypnogram"], simulated_files(0, 20), strict=True):
            (tmp_path / f"{name}.edf").write_bytes(content)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
        for expression, value in re.findall(r"^(.*?)  # gives (.*)$", block, re.M):
            assert repr(eval(expression, names)) == value


@pytest.mark.parametrize("page", pages_with("yaml"))
def test_a_pages_configs_are_valid(page, tmp_path):
    for given in map(yaml.safe_load, blocks(page, "yaml")):
        if given.keys() & Config.model_fields.keys():  # else it is Snakemake's
            for data in given.get("datasets", ()):
                (tmp_path / data.get("path", "unused")).touch()
            assert load(given, tmp_path / page.name).model_fields_set == given.keys()


@pytest.mark.parametrize("file", sorted(ROOT.glob("config/*.yaml")), ids=lambda file: file.stem)
def test_the_shipped_configs_are_valid(file):
    assert load(read_config(file), file).uncertainty


def test_the_reference_of_keys_is_current_and_explains_every_key():
    page = (ROOT / "docs/keys.md").read_text("utf-8")
    assert page == reference(), "make schema"
    assert not re.findall(r"^\| (`\w+`) .*\|\s*\|$", page, re.M)
    keys = {key for model in schema()["$defs"].values() for key in model.get("properties", ())}
    assert keys <= set(re.findall(r"^\| `(\w+)`", page, re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("file", WITH_EXAMPLES, ids=lambda file: file.stem)
def test_the_docstrings_examples_run(file):
    name = ".".join(file.relative_to(ROOT / "src").with_suffix("").parts)
    result = doctest.testmod(import_module(name))
    assert (result.failed, result.attempted > 0) == (0, True)
