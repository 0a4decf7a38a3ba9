"""Metres, as signatures spell them."""

import re
from typing import NamedTuple

from motivic.errors import UsageError


class Metre(NamedTuple):
    numerator: int
    denominator: int

    def __str__(self) -> str:
        return f"{self.numerator}/{self.denominator}"

    @property
    def quarters(self) -> float:
        return 4 * self.numerator / self.denominator

    @property
    def is_valid(self) -> bool:
        return 1 <= self.numerator <= 255 and self.denominator in (1, 2, 4, 8, 16, 32, 64)

    @property
    def is_compound(self) -> bool:
        return self.numerator > 3 and self.numerator % 3 == 0

    @classmethod
    def parse(cls, text: str) -> "Metre":
        spelled = {"C": "4/4", "C|": "2/2"}.get(str(text).strip().upper(), str(text))
        match = re.fullmatch(r"\s*(\d{1,3})\s*/\s*(\d{1,2})\s*", spelled)
        if not match or not (metre := cls(int(match[1]), int(match[2]))).is_valid:
            raise UsageError(f"{text!r} is not a metre: write it as 3/4 or 6/8")
        return metre

    @classmethod
    def lasting(cls, quarters: float) -> "Metre":
        """The plainest metre with bars of this length."""
        denominator = next((d for d in (4, 8, 16) if abs((quarters * d / 4 + 0.5) % 1 - 0.5) < 0.01), 32)
        return cls(max(1, round(quarters * denominator / 4)), denominator)


COMMON_TIME = Metre(4, 4)
