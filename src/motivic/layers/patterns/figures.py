"""Candidate figures: the parts of a SymCHM that has learnt the piece's own lines."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.melody.texture import Texture
from motivic.music.notes import TICKS_PER_QUARTER
from motivic.symchm import SymCHMConfig
from motivic.symchm.events import as_events
from motivic.symchm.inference import infer_layers
from motivic.symchm.learning import learn_layers

FEWEST_NOTES, MOST_NOTES = 3, 20
# With a window of one, layer n holds runs of n + 1 notes. The high redundancy keeps every run that repeats,
# since which of them starts and ends where the motif does is for the ranking to say.
MODEL = SymCHMConfig(
    layers=MOST_NOTES - 1, window=1, rhythm=True, max_parts=5000, redundancy=64, hallucination=1, inhibition=1
)


@dataclass(frozen=True)
class Figures:
    """Figures of one length, and their occurrences. Notes are indexes into the texture."""

    prototypes: Ints  # (figures, notes): the clearest statement of each
    owners: Ints  # (occurrences,): the figure of each, in rising order
    notes: Ints  # (occurrences, notes), where a missing note repeats the one before it
    costs: Floats  # (occurrences,): how far each is from the prototype

    def __len__(self) -> int:
        return len(self.prototypes)

    def rows(self, figure: int) -> Ints:
        return self.notes[slice(*np.searchsorted(self.owners, [figure, figure + 1]))]


def repeated_figures(texture: Texture) -> list[Figures]:
    """Every run of notes that recurs exactly, in any key, in the top line or in a voice. Shortest first."""
    lines = [line for line in (texture.skyline, *texture.voices) if len(line) >= FEWEST_NOTES]
    if not lines:
        return []
    pieces = [
        np.column_stack([texture.ticks[line] / TICKS_PER_QUARTER, texture.pitches[line]]) for line in lines
    ]
    events, note_of_event = as_events(pieces, MODEL.rhythm), np.concatenate(lines)
    layers = islice(infer_layers(learn_layers(events, MODEL), events, MODEL), FEWEST_NOTES - 1, None)
    found = (_figures(texture, active.parts, note_of_event[active.events]) for active in layers)
    return [figures for figures in found if len(figures)]


def _figures(texture: Texture, parts: Ints, notes: Ints) -> Figures:
    # A run that lies in the top line and in a voice has been found twice, but sounds once.
    distinct = np.unique(parts * len(texture) + notes[:, 0], return_index=True)[1]
    repeated = distinct[np.bincount(parts[distinct])[parts[distinct]] >= 2]
    notes = notes[repeated]
    firsts, owners = np.unique(parts[repeated], return_index=True, return_inverse=True)[1:]
    hidden = texture.is_covered[notes].mean(axis=1) + texture.is_inner[notes].mean(axis=1)
    clarity = texture.opening[notes[:, 0]] + texture.closing[notes[:, -1]] - hidden
    return Figures(notes[np.lexsort((-clarity, owners))[firsts]], owners, notes, np.zeros(len(notes)))
