import pytest

from ambiguity import Results


@pytest.fixture(scope="session")
def own_model(clinic):
    """The folder of a run that judges the true chances of being ill, at a risk of 10%."""
    table = clinic.patients(3000).assign(id=[f"old{row}" for row in range(3000)])
    return clinic.study(table, {"model": "given", "risk": 0.1}).folder


@pytest.fixture
def logged(own_model, tmp_path):
    return Results(own_model, log=tmp_path / "log.sqlite")
