"""Data sets from nights of EEG."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from ambiguity.checks import InputError
from ambiguity.datasets.config import Data
from ambiguity.sleep import sleep_edf
from ambiguity.sleep.cohorts.cohort import Recording, find_cohort
from ambiguity.sleep.stages import EPOCH, FREQUENCIES, LAGS, RATE, read_codes
from ambiguity.workflow.entries import Location, Name, Some

Minutes = Annotated[float, Field(ge=0)]
OF_SOME_FEATURES = {"frequencies": "fourier", "lags": "autocorrelation"}


class Epochs(Data):
    """What the sources of nights share: a row for each epoch of one channel."""

    channel: Some[Name] | None = None
    """A label, a derivation such as C4-M1, or several, of which the first present is read."""
    features: Literal["bands", "fourier", "autocorrelation", "spectrum"] = "bands"
    """Band powers with their context in time, or one of the paper's three sets."""
    stager: Literal["yasa"] | None = None
    """A pretrained stager, from whose opinion the stack starts. It needs the extra `sleep`."""
    frequencies: Some[Annotated[float, Field(gt=0, lt=RATE / 2)]] = list(FREQUENCIES)
    """Of `fourier`, in Hz. Each must be under half the recording's rate."""
    lags: Some[Annotated[int, Field(ge=1, le=RATE * EPOCH // 2)]] = list(LAGS)
    """Of `autocorrelation`, in samples at 256 Hz."""
    group: Literal["subject"] | None = "subject"
    """Null splits by epoch, which puts one night in several splits and flatters every result."""
    trim_wake: Minutes | None = None
    """Keep only this many minutes before the first sleep and after the last."""
    on_error: Literal["stop", "skip"] = "stop"
    """`skip` goes on without the recordings that cannot be read, and `cases.html` lists them."""

    @property
    def is_of_a_paper(self) -> bool:
        return self.features != "bands"

    @property
    def unused(self) -> set[str]:
        return {key for key, features in OF_SOME_FEATURES.items() if features != self.features}

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        for key in sorted(self.unused & self.model_fields_set):
            raise InputError(f"`{key}` needs `features: {OF_SOME_FEATURES[key]}`.")
        return self


class SleepEdf(Epochs):
    """PhysioNet's Sleep-EDF cassette study. A night is about 50 MB to download."""

    kind: Literal["sleep-edf"]
    subjects: Some[int] = list(sleep_edf.SUBJECTS)
    """Numbers from 0 to 82. By default all 78."""
    nights: Some[Literal[1, 2]] = [1, 2]
    """Which of each subject's two nights."""
    trim_wake: Minutes | None = 30
    """The recordings last about 20 hours; keep only this many minutes around the sleep."""

    @model_validator(mode="after")
    def _nights_exist(self) -> Self:
        sleep_edf.available(self.subjects, self.nights)
        return self


class Sleep(Epochs):
    """The user's recordings, with their hypnograms."""

    kind: Literal["sleep"]
    path: Location | None = None
    """A folder, or a sheet of recordings. Required, except with `otherwise`."""
    otherwise: Literal["sleep-edf"] | None = None
    """Read sleep/nights in `data_dir` or, where that is absent, Sleep-EDF's first nights."""
    stages: Name | dict[Name, Name] | None = None
    """What the hypnograms' integers mean: a map to stages, or aasm, rk, ucd or dynamo."""
    stage_column: Name | None = None
    """The column to read, in hypnograms with the stages of several scorers."""
    epoch_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """How long the scorer's epochs are, where a hypnogram does not say; by default 30."""
    offset: Annotated[float, Field(allow_inf_nan=False)] = 0
    """Seconds to add to the hypnograms' times, as for a scoring that begins after its recording."""

    @property
    def may_have_ratings(self) -> bool:
        recordings = self._listed()
        scorers = {scorer for recording in recordings for scorer in recording.scorers}
        has_first = any(each.hypnogram or not each.scorers for each in recordings)
        count = len(scorers) + 1 if has_first else len(scorers)
        return count > 1

    def _listed(self) -> list[Recording]:
        """The recordings of a sheet, which alone can name more than a hypnogram for a night."""
        if self.has_only_answers or not (self.path and self.path.is_file()):
            return []
        return find_cohort(self.path).recordings

    def location(self, data_dir: Path) -> Path:
        return self.path or data_dir / "sleep" / "nights"

    def as_sleep_edf(self) -> SleepEdf:
        given = {key: getattr(self, key) for key in self.model_fields_set & {*Epochs.model_fields}}
        return SleepEdf.model_validate(given | {"kind": "sleep-edf", "nights": 1})

    @field_validator("stages")
    @classmethod
    def _names_stages(cls, stages: str | dict[str, str] | None) -> str | dict[str, str] | None:
        read_codes(stages)
        return stages

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if self.path and self.otherwise:
            raise InputError("`otherwise` goes in place of `path`.")
        if not (self.path or self.otherwise):
            raise InputError("the key 'path' is required.")
        return self


class SimulatedSleep(Epochs):
    """Nights of two hours, of noise with each stage's rhythms. They show nothing about sleep.

    The data set's name must hold the word "simulated". Its EDF files go to `simulated/` among the
    results.
    """

    kind: Literal["simulated-sleep"]
    nights: Annotated[int, Field(ge=2, le=1000)] = 3
    """How many, each of another sleeper."""

    @field_validator("name")
    @classmethod
    def _says_so(cls, name: str) -> str:
        if "simulated" not in name.casefold():
            raise InputError("must hold the word 'simulated', as it heads every table and figure.")
        return name


Nights = Sleep | SleepEdf | SimulatedSleep
