import pytest

from ambiguity import read_night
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
