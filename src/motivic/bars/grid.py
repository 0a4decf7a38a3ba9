"""The barlines of a piece."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

GridSource = Literal["notated", "inferred", "tracked", "given"]


@dataclass(frozen=True)
class Grid:
    source: GridSource
    edges: NDArray[np.float64]  # each bar's start, then the last bar's end, in the file's quarter notes
    numbers: NDArray[np.int64]  # as in a score: from 1, and a pickup is 0
    quarters: NDArray[np.float64]  # each bar's musical length; a pickup has that of a full bar
    metre: str  # the prevailing one, such as "3/4"

    def __len__(self) -> int:
        return len(self.numbers)
