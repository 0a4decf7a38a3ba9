"""The music that the benchmark runs on, put in a scratch folder when it is first wanted."""

import gzip
import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import symusic

from motivic import load_song
from motivic.bars.grid import Metre
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY

TICKS = 480
TUNE, POP_SONG, SONATA, TEN_SONATAS, QUARTET = "Tune", "Pop song", "Sonata", "Ten sonatas", "Quartet"


@dataclass
class Music:
    data: Path
    scratch: Path
    limit: int | None  # on the files of each corpus

    @cached_property
    def pieces(self) -> dict[str, Path]:
        return {
            TUNE: self._mtc_ann / "mid" / "NLB072587_01.mid",
            POP_SONG: self.data / "pop909" / "POP909" / "850" / "850.mid",
            SONATA: join_movements(self._movements[1:2], self.scratch / "sonata.mid"),
            # Ten different movements, as ten copies of one would be an odd case for whatever finds repeats.
            TEN_SONATAS: join_movements(self._movements[:10], self.scratch / "ten-sonatas.mid"),
            QUARTET: _music21() / "haydn" / "opus74no1" / "movement1.mxl",
        }

    @cached_property
    def long_movement(self) -> Path:
        return join_movements(self._movements[2:4], self.scratch / "long.mid", most_notes=10_000)

    def pop909(self, songs: int | None = None) -> Path:
        """Without the songs' other versions."""
        files = sorted(self.data.glob("pop909/POP909/*/[0-9][0-9][0-9].mid"))
        return self._folder(f"pop909-{songs or 'all'}", files[:songs])

    def performances(self) -> Path:
        return self._folder("performances", sorted(self.data.glob("asap/report/**/*.mid"))[::4])

    def palestrina(self, pieces: int) -> Path:
        return self._folder("palestrina", sorted(_music21().glob("palestrina/*.krn"))[:pieces])

    def mtc_ann(self) -> Path:
        return self._folder("mtc-ann", sorted(self._mtc_ann.glob("mid/*.mid")))

    def mtc_fs_inst(self) -> Path:
        folder = self.scratch / "mtc-fs-inst"
        folder.mkdir()
        with gzip.open(self.data / "mtc-fs-inst" / "melodies.jsonl.gz", "rt") as lines:
            for tune in map(json.loads, islice(lines, self.limit)):
                notes = np.column_stack(
                    [tune["onset"], tune["duration"], tune["pitch"], np.full(len(tune["pitch"]), 80)]
                )
                _write_midi(folder / f"{tune['id']}.mid", notes, [])
        return folder

    def _folder(self, name: str, files: list[Path]) -> Path:
        folder = self.scratch / name
        if not folder.exists():
            folder.mkdir()
            for file in files[: self.limit]:
                shutil.copy(file, folder)
        return folder

    @property
    def _mtc_ann(self) -> Path:
        return self.data / "mtc-ann" / "MTC-ANN-2.0.1"

    @property
    def _movements(self) -> list[Path]:
        return sorted(self.data.glob("bps-motif/csv_notes/*.csv"))


def join_movements(files: list[Path], out: Path, most_notes: int | None = None) -> Path:
    """One MIDI file, in which each movement keeps its bars."""
    notes, signatures, start = [], [], 0.0
    for file in files:
        song = load_song(file)
        edges = song.grid.edges
        notes.append(song.parts[0].notes + np.array([start - edges[0], 0, 0, 0]))
        lengths = np.diff(edges).round(4)
        for bar in np.flatnonzero(np.diff(lengths, prepend=0)):
            signatures.append((start + edges[bar] - edges[0], Metre.lasting(lengths[bar])))
        start += edges[-1] - edges[0]
    return _write_midi(out, np.concatenate(notes)[:most_notes], signatures)


def _write_midi(path: Path, notes: np.ndarray, signatures: list[tuple[float, Metre]]) -> Path:
    score = symusic.Score(TICKS)
    for start, metre in signatures:
        score.time_signatures.append(symusic.TimeSignature(round(start * TICKS), *metre))
    times, lengths = np.rint(notes[:, [ONSET, DURATION]] * TICKS).astype(np.int32).T.copy()
    pitches, velocities = notes[:, [PITCH, VELOCITY]].astype(np.int8).T.copy()
    track = symusic.Track("Piano")
    track.notes = symusic.Note.from_numpy(times.clip(0), lengths.clip(1), pitches, velocities)
    score.tracks.append(track)
    path.write_bytes(score.dumps_midi())
    return path


def _music21() -> Path:
    return Path(find_spec("music21").origin).parent / "corpus"
