"""The settings of the jobs that fetch, simulate and read nights, and that report on them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Features:
    """What is measured in each epoch."""

    features: str
    frequencies: list[float]
    lags: list[int]
    bands_version: int = 1  # what results of format 1 have, which do not name it
    yasa_version: str | None = None  # where its opinion is among the features
    finds_nights: bool = False  # for YASA, within a long recording; format 3 gave it the whole


@dataclass(frozen=True)
class SleepEdfSpec:
    subject: int
    night: int
    place: str


@dataclass(frozen=True)
class SimulateNightsSpec:
    nights: int
    seed: int


@dataclass(frozen=True)
class NightPlaces:
    """The places of one night's files."""

    recording: str
    hypnogram: str | None
    scorers: dict[str, str]
    probabilities: str | None


@dataclass(frozen=True)
class RecordingSpec:
    dataset: str
    recording: str
    subject: str
    metadata: dict[str, str | None]
    problem: str | None  # what its name or its row in the sheet already shows
    files: NightPlaces | SleepEdfSpec
    fingerprint: str
    channel: str | list[str] | None
    stages: str | dict[str, str] | None
    stage_column: str | None
    epoch_seconds: float | None
    offset: float
    features: Features
    trim_wake: float | None
    seed: int  # draws the label where scorers are tied


@dataclass(frozen=True)
class StageFeaturesSpec:
    features: str


@dataclass(frozen=True)
class TimelinesSpec:
    dataset: str


@dataclass(frozen=True)
class WorklistSpec:
    record: str  # the file that lists what this job last wrote


@dataclass(frozen=True)
class SleepSection:
    worklists: dict[str, str]  # their folder, by data set


@dataclass(frozen=True)
class ExcerptsSpec:
    dataset: str
