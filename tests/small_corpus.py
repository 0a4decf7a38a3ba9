"""A labelled data set small enough to score in an instant."""

import numpy as np
import pyarrow as pa

from motivic.corpus.folder import write_dataset
from motivic.corpus.rows import notes_column

CARD = "---\npretty_name: Small\n---\n# Small\n\n## Credits\n\nBy Ada.\n\n## Licences\n\nCC0, all of it.\n"


def labeled_rows(seed=0):
    """Four songs of three motifs. A motif is a rhythm of six notes, played four times at other pitches."""
    random = np.random.default_rng(seed)
    rhythms = np.sort([random.choice(16, 6, replace=False) / 4 for _ in range(12)])
    onsets = np.repeat(rhythms, 4, axis=0).ravel()
    pitches, velocities = random.integers(48, 72, len(onsets)), random.integers(30, 120, len(onsets))
    notes = np.column_stack([onsets, np.full(len(onsets), 0.25), pitches, velocities])
    return pa.table(
        {
            "song": np.repeat(["a", "b", "c", "d"], 12),
            "label": np.repeat(np.arange(12), 4),
            "notes": notes_column(notes, np.arange(49) * 6),
        }
    )


def write_small_corpus(folder, seed=0):
    write_dataset(
        folder, {"labeled": {"train": labeled_rows(seed + 1), "validation": labeled_rows(seed)}}, CARD
    )
    return folder


def passage_rows(seed=0):
    """Six tunes of twelve notes. Each is in four songs, at four speeds."""
    tunes = 60 + np.random.default_rng(seed).integers(-2, 3, (6, 12)).cumsum(axis=1)
    return pa.Table.from_pylist(
        [
            {"song": song, "label": f"tune {number}"}
            | {"notes": [[step * length, length, pitch, 80] for step, pitch in enumerate(tune.tolist())]}
            for number, tune in enumerate(tunes)
            for song, length in zip("abcd", (0.5, 1.0, 1.5, 2.0), strict=True)
        ]
    )
