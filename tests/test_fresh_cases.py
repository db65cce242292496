"""A seeded part of `benchmarks.fresh_cases`: fresh rows bear out what every route reports."""

from dataclasses import replace

import pytest

from benchmarks.fresh_cases import FAULTS, ROUTES, complaints, trials_of
from benchmarks.worlds import AIMS, WORLDS

# Every world meets the quickest model on every route, and each other model meets some.
CELLS = [(world, "given", ROUTES) for world in WORLDS if "given" in WORLDS[world].models]
CELLS += [
    ("independent", "network", ROUTES[:3]),
    ("independent", "stack", ROUTES[1:]),
    ("in time", "stack", ROUTES[1:3]),
    ("recurring groups", "stack", ROUTES[1:2]),
    ("rare class", "stack", ROUTES[:1]),
]


@pytest.mark.parametrize(("world", "model", "routes"), CELLS, ids=lambda part: str(part)[:20])
def test_fresh_rows_bear_out_the_reported_figures(world, model, routes):
    found = trials_of(WORLDS[world], model, routes, seeds=range(1))
    assert not [(route, each) for route, trials in found.items() for each in complaints(trials)]


@pytest.mark.slow
@pytest.mark.parametrize("aim", ["on-average", "capacity", "only"])
@pytest.mark.parametrize("world", ["independent", "grouped"])
def test_fresh_rows_bear_out_each_other_aim(world, aim):
    found = trials_of(replace(WORLDS[world], aim=AIMS[aim]), "given", ROUTES, seeds=range(2))
    assert not [(route, each) for route, trials in found.items() for each in complaints(trials)]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name, marks=[pytest.mark.slow] if fault.trials > 1 or fault.model == "stack" else []
        )
        for name, fault in FAULTS.items()
    ],
)
def test_a_planted_fault_is_caught_by_a_complaint_that_is_not_made_without_it(name):
    fault = FAULTS[name]
    assert any(fault.sign in each for each in fault.complaints(planted=True))
    assert not any(fault.sign in each for each in fault.complaints(planted=False))
