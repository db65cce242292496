"""Data sets from nights of EEG."""

from typing import Literal

from ambiguity.config.base import Location
from ambiguity.config.sources import Data


class Sleep(Data):
    reader = "sleep"
    kind: Literal["sleep"]
    path: Location


Nights = Sleep
