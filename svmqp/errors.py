"""The errors that are particular to support vector machines."""

from collections.abc import Sequence
from typing import Any

import numpy as np


class NotSeparableError(ValueError):
    """A hard margin does not exist. `rows` are a few training rows that have none on their own."""

    def __init__(self, rows: Sequence[int] | Any) -> None:
        self.rows = np.unique(rows)
        shown = ", ".join(map(str, self.rows[:12])) + (", ..." if len(self.rows) > 12 else "")
        super().__init__(
            f"The data are not separable in float64 with this kernel: no hard margin fits the "
            f"{len(self.rows)} rows [{shown}] (see .rows). Use a finite C, or another kernel."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rows,)
