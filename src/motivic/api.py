"""`motivic.analyze`: from a file to its motifs, and to every form in which they can be saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from motivic import EXAMPLE
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.errors import MotivicError
from motivic.labels import find_labels, write_bars_csv, write_label_midi
from motivic.motifs.finding import describe_motifs, find_motifs
from motivic.motifs.results import SongAnalysis
from motivic.output import atomic_path, write_json_lines
from motivic.report import notebook_html, render_report, save_figures
from motivic.report.summary import summarize
from motivic.song import Song, load_song


@dataclass(frozen=True, repr=False)
class Analysis(SongAnalysis):
    """A piece's motifs. It prints as a summary, and shows as its report in a notebook."""

    def save_report(self, path: str | Path) -> None:
        with atomic_path(path) as partial:
            partial.write_text(render_report(self.song, self), encoding="utf-8")

    def save_json(self, path: str | Path) -> None:
        write_json_lines(path, [self.to_dict()])

    def save_figures(self, folder: str | Path, format: str = "png") -> list[Path]:
        return save_figures(self, folder, format)

    def save_midi(self, path: str | Path, overwrite: bool = False) -> None:
        """The song with a label track for each part, to correct in a sequencer."""
        self._save_labels(write_label_midi, Path(path), overwrite)

    def save_csv(self, path: str | Path, overwrite: bool = False) -> None:
        """A row for each bar, to correct in a spreadsheet."""
        self._save_labels(write_bars_csv, Path(path), overwrite)

    def _save_labels(self, write: Callable[[SongAnalysis, Path], None], path: Path, overwrite: bool) -> None:
        with atomic_path(path) as partial:
            write(self, partial)
            if not overwrite and path.exists() and path.read_bytes() != partial.read_bytes():
                raise MotivicError(
                    f"{path} exists and may hold corrections: choose another name, or --overwrite"
                )

    def __repr__(self) -> str:
        return summarize(self)

    def _repr_html_(self) -> str:
        return notebook_html(render_report(self.song, self))


def analyze(
    path: str | Path = EXAMPLE,
    *,
    tracks: Sequence[str | int] = (),
    beats: str | Path | None = None,
    metre: str | None = None,
    downbeat: float | None = None,
    method: str = "linkage",
    detail: float = 0.5,
    labels: str | Path | None = None,
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
) -> Analysis:
    """Find the motifs in each part of a file.

    `detail` runs from 0 (a few broad motifs) to 1 (many strict ones). `labels` takes the motifs from a
    corrected MIDI or CSV file instead. `tracks`, `beats`, `metre` and `downbeat` are those of `load_song`.
    """
    song = load_song(path, tracks=tracks, beats=beats, metre=metre, downbeat=downbeat)
    return analyze_song(song, load_encoder(model, device, trust_remote_code), method, detail, labels)


def analyze_song(
    song: Song, encoder: Encoder, method: str, detail: float, labels: str | Path | None
) -> Analysis:
    if labels is None:
        return Analysis(**vars(find_motifs(song, encoder, method, detail)))
    given = find_labels(song, labels)
    if given is None:
        raise MotivicError(f"{song.piece.source}: {labels} holds no label file of that name")
    parts = [
        describe_motifs(song, part, encoder, names) for part, names in zip(song.parts, given, strict=True)
    ]
    return Analysis(song, parts, encoder.name, "labels")
