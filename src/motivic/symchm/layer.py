"""One layer of parts, each made of two parts of the layer below."""

from dataclasses import dataclass

import numpy as np

from motivic.arrays import NONE, Ints


@dataclass(frozen=True)
class Layer:
    firsts: Ints  # each part's first subpart, by its index in the layer below
    seconds: Ints
    offsets: Ints  # the key of the second subpart's start, less the first's
    shapes: Ints  # (parts, most events): the keys of a part's events, less its first one's; NONE pads

    def __len__(self) -> int:
        return len(self.firsts)

    def compose(self, firsts: Ints, seconds: Ints, offsets: Ints) -> "Layer":
        """The layer above this one that has these parts."""
        padding = np.iinfo(np.int64).max
        first, second = self.shapes[firsts], self.shapes[seconds]
        shapes = np.hstack([first, second + offsets[:, None]])
        shapes[np.hstack([first, second]) == NONE] = padding
        shapes.sort(axis=1)
        # Subparts may overlap, and an event that both hold counts once.
        shapes[:, 1:][shapes[:, 1:] == shapes[:, :-1]] = padding
        shapes.sort(axis=1)
        shapes = shapes[:, : (shapes != padding).sum(axis=1).max(initial=1)]
        return Layer(firsts, seconds, offsets, np.where(shapes == padding, NONE, shapes))


# Layer 0 has one part, which every event activates.
GROUND = Layer(np.array([NONE]), np.array([NONE]), np.array([0]), np.array([[0]]))
