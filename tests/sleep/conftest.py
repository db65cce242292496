import pytest

from ambiguity import read_night
from ambiguity.sleep.cohorts.cohort import find_cohort
from tests.sleep.files import write_recording


@pytest.fixture
def recording(tmp_path):
    """Ten epochs from 23:58, whose signal is the time in seconds."""
    return write_recording(tmp_path / "night.edf")


@pytest.fixture
def scored(recording):
    """The stages that a text gives to `recording`."""

    def read(text, name="scoring.csv", **options):
        path = recording.with_name(name)
        path.write_bytes(text.encode())
        return read_night(recording, path, **options).stages.tolist()

    return read


@pytest.fixture(scope="session")
def nights(real_data):
    cohort = find_cohort(real_data / "sleep/nights")
    return {each.subject: read_night(each.path, each.hypnogram) for each in cohort.recordings}
