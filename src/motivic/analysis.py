"""`motivic.analyze` and `motivic.patterns`: from a piece to its layers, and to the files that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from motivic import EXAMPLE
from motivic.encoder.runtime import Encoder, Model, load_encoder
from motivic.errors import MotivicError, UsageError
from motivic.labels.corrections import LabelSource, find_corrections
from motivic.labels.midi import label_midi, patterns_midi, section_markers
from motivic.labels.outline import music_fingerprint, outline
from motivic.labels.placing import Corrections, place
from motivic.labels.stored_analysis import music_of, read_analysis, with_stored_figures
from motivic.labels.stored_form import form_entries
from motivic.labels.stored_harmony import digest, harmony_entries
from motivic.labels.table import label_table
from motivic.layers.findings import LAYERS, Findings
from motivic.layers.form import Form, Section
from motivic.layers.harmony import Cadence, Chord, Harmony, LocalKey
from motivic.layers.motifs import PartAnalysis
from motivic.layers.patterns import MAX_NOTES, Pattern, find_patterns
from motivic.music.tonality import Key
from motivic.output import PAGE, Format, PlayableResult, json_format, picture_format, with_checksum
from motivic.reading.folders import PATTERNS_MARKER
from motivic.reading.sources import naming
from motivic.report.song_page import render_report
from motivic.report.summary import summarize_analysis, summarize_patterns
from motivic.song import FORMAT_VERSION, Song, SongOptions, Source, load_song, open_song
from motivic.text import csv_bytes

_METHODS = {
    "linkage": "Bars grouped by average linkage",
    "dbscan": "Bars grouped by DBSCAN",
    "labels": "Drawn with your labels",
}


def _label_table(analysis: "Analysis") -> bytes:
    if not analysis.parts:
        raise UsageError("a table of bars needs the layer of motifs")
    return label_table(analysis.song, [part.labels for part in analysis.parts], analysis.form)


def _label_midi(analysis: "Analysis") -> bytes:
    labels = {part.part.name: part.labels for part in analysis.parts}
    return label_midi(analysis.song, labels, section_markers(analysis.song, analysis.form))


def _marked_score(analysis: "Analysis") -> bytes:
    from motivic.labels.musicxml import marked_score

    patterns = [(pattern.label, pattern.statements) for pattern in analysis.patterns or ()]
    return marked_score(
        analysis.song, section_markers(analysis.song, analysis.form), patterns, analysis.harmony
    )


def _plots(analysis: "Analysis", ending: str) -> dict[str, bytes]:
    if not analysis.parts:
        raise UsageError("the figures need the layer of motifs")
    from motivic.report.plots import motif_plots  # matplotlib is slow to import

    return motif_plots(analysis.song, analysis.parts, analysis.form, ending)


ANALYSIS_JSON = json_format("an analysis", r'"source": .*"grid": .*"method": ', has_checksums=True)
LABEL_TABLE = Format("a table of bars", (".csv",), _label_table, None)
LABEL_MIDI = Format("a MIDI file", (".mid", ".midi"), _label_midi, None)
MARKED_SCORE = Format("a MusicXML score", (".musicxml", ".xml"), _marked_score, None)


def plots_format(format: str) -> Format:
    """Its `render` gives several pictures, by their names."""
    return picture_format(f".{format}", _plots)


@dataclass(frozen=True, repr=False)
class Analysis(PlayableResult):
    """What `analyze` finds in a piece.

    It saves as a report (.html), as the analysis file (.json), and as a table (.csv) or a MIDI file (.mid) in
    which its motifs can be corrected. A score (.musicxml) has its patterns, sections and harmony.

    Attributes:
        song: The piece.
        parts: The motifs of each of its parts. Empty if that layer was not asked for.
        model: The encoder's name.
        method: How the motifs were found: "linkage", "dbscan", or "labels" where the user gave any layer.
        form: Its divisions, sections and phrases, or None if that layer was not asked for.
        patterns: Its melodic patterns, with the main idea first, or None likewise.
        has_too_many_notes: Whether `patterns` is None because the piece is too large for them to be sought.
        label_cautions: What became of labels that did not fit the music as they stood.
        harmony: Its keys, chords and cadences, or None if that layer was not asked for.
    """

    song: Song
    parts: list[PartAnalysis]
    model: str
    method: str
    form: Form | None = None
    patterns: list[Pattern] | None = None
    has_too_many_notes: bool = False
    label_cautions: Sequence[str] = ()
    harmony: Harmony | None = None

    formats = (PAGE, ANALYSIS_JSON, LABEL_TABLE, LABEL_MIDI, MARKED_SCORE)

    @property
    def divisions(self) -> list[Section]:
        return self.form.divisions if self.form else []

    @property
    def sections(self) -> list[Section]:
        return self.form.sections if self.form else []

    @property
    def phrases(self) -> list[Section]:
        return self.form.phrases if self.form else []

    @property
    def key(self) -> Key:
        """The home key: the user's, or else the song's."""
        return (self.harmony and self.harmony.key) or self.song.key

    @property
    def keys(self) -> list[LocalKey]:
        return list(self.harmony.keys) if self.harmony else []

    @property
    def chords(self) -> list[Chord]:
        return list(self.harmony.chords) if self.harmony else []

    @property
    def cadences(self) -> list[Cadence]:
        return list(self.harmony.cadences) if self.harmony else []

    @property
    def form_name(self) -> str | None:
        """Such as "ternary" or "sonata form", where the evidence is clear."""
        return self.form.name if self.form else None

    @property
    def form_reason(self) -> str | None:
        """Why the form has its name, in a sentence or two."""
        return self.form.reason if self.form else None

    @property
    def cautions(self) -> list[str]:
        too_long = (
            f"Patterns were not sought: the piece has {len(self.song.notes):,} notes, and the limit is "
            f"{MAX_NOTES:,}. Choose a track, or split the piece."
        )
        return [*self.label_cautions, *[too_long] * self.has_too_many_notes, *self.song.cautions]

    def summary(self, full: bool = False) -> str:
        """The main findings on one screen, or with `full` every section, chord, statement and motif."""
        return summarize_analysis(
            self.song, self.form, self.harmony, self.patterns, self.parts, self.cautions, full
        )

    def to_html(self, served: dict[str, Any] | None = None) -> str:
        """One page that needs no network. Only the workbench gives `served`, for the page to reach it."""
        method = f"{_METHODS.get(self.method, self.method)} · encoder: {self.model}"
        return render_report(self.song, self.parts, self.patterns, self.form, method, self.to_dict(), served)

    def to_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = self.song.to_dict() | {"model": self.model, "method": self.method}
        result |= {"key": str(self.key), "key_sure": (self.harmony or self.song.harmony).sure}
        for entry, part in zip(result["parts"], self.parts, strict=False):
            entry |= part.to_dict(self.song)
        if self.form:
            result |= form_entries(self.form)
        if self.harmony:
            result |= harmony_entries(self.harmony)
        if self.patterns is not None:
            result["patterns"] = [pattern.to_dict() for pattern in self.patterns]
        elif self.has_too_many_notes:
            result["patterns"] = None
        music = {"music": music_fingerprint(self.song), "outline": " ".join(filter(None, outline(self.song)))}
        return with_checksum(result | {"key_check": digest(result["key"]), "cautions": self.cautions} | music)

    def save_report(self, path: str | Path) -> Path:
        """`save` as a report, whatever the ending. `save_json`, `save_csv` and `save_midi` do likewise."""
        return PAGE.save(self, path)

    def save_json(self, path: str | Path) -> Path:
        return ANALYSIS_JSON.save(self, path)

    def save_csv(self, path: str | Path, overwrite: bool = False) -> Path:
        return LABEL_TABLE.save(self, path, overwrite)

    def save_midi(self, path: str | Path, overwrite: bool = False) -> Path:
        return LABEL_MIDI.save(self, path, overwrite)

    def save_figures(self, folder: str | Path, format: str = "png") -> list[Path]:
        """Save each part's scatter, heat map and tendency curves, named like "1-Piano.heat-map.png".

        Args:
            folder: One of its own for each piece, since the names do not tell pieces apart.
            format: "png" or "svg".

        Returns:
            The pictures' paths.
        """
        pictures = plots_format(format)
        return [pictures.write(Path(folder, name), data) for name, data in pictures.render(self).items()]


def analyze(
    path: Source = EXAMPLE,
    *,
    layers: str | Sequence[str] = LAYERS,
    method: str = "linkage",
    detail: float = 0.5,
    labels: str | Path | None = None,
    model: Model = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
    **options: Unpack[SongOptions],
) -> Analysis:
    """Find the form and harmony of a piece, its melodic patterns, and the motifs of each of its parts.

    Args:
        path: The piece, of any kind that `load_song` takes. By default, a bundled example.
        layers: Some of "form", "harmony", "patterns" and "motifs". The others cost no time.
        method: How bars are grouped: "linkage", or the "dbscan" of Wu (2023).
        detail: From 0, for a few broad motifs, to 1, for many strict ones.
        labels: Your own motifs, as `motivic.labels.find_labels` takes them. An analysis file gives the
            other layers too. Label tracks in the piece itself are used without this.
        model: An encoder's folder or Hub id, or a function from bars to vectors. By default, the bundled one.
        device: Where the encoder runs.
        trust_remote_code: Run the code that comes with `model`, and not Motivic's own.
        options: `tracks`, `beats`, `metre` and `downbeat`, as for `load_song`.
    """
    song = open_song(path, **options)
    encoder = load_encoder(model, device, trust_remote_code)
    return analyze_song(song, encoder, layers, method, detail, LabelSource.at(labels))


def analyze_song(
    song: Song,
    encoder: Encoder,
    layers: str | Sequence[str],
    method: str,
    detail: float,
    labels: LabelSource | None,
) -> Analysis:
    """`analyze`, with the encoder already loaded."""
    wanted = [layers] if isinstance(layers, str) else list(layers)
    given = find_corrections(found := Findings(song, wanted, encoder, method, detail), labels)
    if labels and not given:
        raise MotivicError(f"{song.piece.source}: {labels.path} holds no label file of that name")
    given = given or Corrections(found)
    found, song = given.found, load_song(given.found.song)
    form = (given.form or found.form.in_keys(given.harmony or found.harmony)) if "form" in wanted else None
    harmony = (given.harmony or found.harmony) if "harmony" in wanted else None
    patterns = found.patterns if "patterns" in wanted and given.patterns is None else given.patterns
    parts = given.parts() if "motifs" in wanted else []
    is_too_long = "patterns" in wanted and patterns is None
    method = "labels" if given.motifs or not given.is_untouched else method
    return Analysis(song, parts, encoder.name, method, form, patterns, is_too_long, given.cautions, harmony)


def load_analysis(path: str | Path, music: Source | None = None) -> Analysis:
    """Read back an analysis that was saved as JSON, by this release or an earlier one.

    Args:
        path: The analysis file.
        music: The piece, of any kind that `load_song` takes. By default, the file that the analysis names,
            from the current folder or beside `path`. It is needed where `path` holds several analyses.

    Returns:
        The analysis as it was stored, on its own bars. The page's likenesses are the bundled encoder's.
        If the music has changed since, the analysis is carried over to it, and `cautions` says how.
        A file from before there was harmony gets the one that is found.
    """
    with naming(path := Path(path)):
        song = open_song(music_of(path) if music is None else music)
        file = read_analysis(path, song)
        given = place(file, Findings(open_song(song, tracks=file.tracks)), path)
        entry, song, parts = file.entry, given.found.song, given.parts() if given.motifs else []
        if not given.has_changed:
            parts = [with_stored_figures(part, file, song) for part in parts]
    is_too_long = "patterns" in entry and given.patterns is None and len(song.notes) > MAX_NOTES
    harmony = given.harmony or (None if "key_check" in entry else song.harmony)  # earlier releases had none
    made = str(entry.get("model")), str(entry["method"])
    return Analysis(song, parts, *made, given.form, given.patterns, is_too_long, given.cautions, harmony)


def _mirex(found: "Patterns") -> bytes:
    return found.to_mirex().encode()


def _statements_table(found: "Patterns") -> bytes:
    places = ("bar", "last_bar", "part", "start", "end", "start_seconds", "end_seconds")
    rows = (
        [pattern.label, *attrgetter(*places)(each), each.relation, " ".join(found.song.note_names(each.line))]
        for pattern in found
        for each in pattern.statements
    )
    return csv_bytes([["pattern", *places, "relation", "notes"], *rows])


def _statements_midi(found: "Patterns") -> bytes:
    notes = {p.label: np.unique(np.concatenate([each.notes for each in p.statements])) for p in found}
    return patterns_midi(found.song, notes)


PATTERNS_TABLE = Format(
    "a table of patterns", (".csv",), _statements_table, rb"\xef\xbb\xbfpattern,bar,last_bar,"
)
PATTERNS_MIDI = Format(
    "a MIDI file of patterns",
    (".mid", ".midi"),
    _statements_midi,
    rb"(?s)MThd.{0,4000}?" + PATTERNS_MARKER.encode(),
)
PATTERNS_JSON = json_format("a list of patterns", r'"source": .*"level": ')
MIREX_TEXT = Format("a list of patterns", (".txt",), _mirex, rb"pattern1\r?\noccurrence1")


@dataclass(frozen=True, repr=False)
class Patterns(PlayableResult, Sequence[Pattern]):
    """A piece's patterns, best first. It saves as a report (.html), JSON, CSV, MIDI or MIREX text (.txt)."""

    song: Song
    level: str
    patterns: list[Pattern]

    formats = (PAGE, PATTERNS_JSON, PATTERNS_TABLE, PATTERNS_MIDI, MIREX_TEXT)

    def __len__(self) -> int:
        return len(self.patterns)

    def __getitem__(self, rank: Any) -> Any:
        return self.patterns[rank]

    def summary(self, full: bool = False) -> str:
        """A line for each pattern, and with `full` one for each statement."""
        return summarize_patterns(self.song, self.patterns, self.level, full)

    def to_html(self) -> str:
        return render_report(self.song, patterns=self.patterns)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "source": self.song.piece.source,
            "level": self.level,
            "parts": [part.name for part in self.song.parts],
            "patterns": [pattern.to_dict() for pattern in self],
        }

    def to_mirex(self) -> str:
        """The text format of the MIREX task, which `mir_eval.io.load_patterns` reads."""
        lines = []
        for rank, pattern in enumerate(self, 1):
            lines.append(f"pattern{rank}")
            for number, occurrence in enumerate(pattern.occurrences, 1):
                lines.append(f"occurrence{number}")
                lines += (f"{onset:.5f}, {pitch:.5f}" for onset, pitch in occurrence.tolist())
        return "".join(f"{line}\n" for line in lines)


def patterns(path: Source, level: str = "motif", **options: Unpack[SongOptions]) -> Patterns:
    """Find the recurring figures of notes in a piece, in all its parts together.

    Args:
        path: The piece, of any kind that `load_song` takes. It needs no bars.
        level: "motif" for short figures, or "theme" for themes and sections.
        options: `tracks`, `beats`, `metre` and `downbeat`, as for `load_song`.
    """
    song = open_song(path, **options)
    return Patterns(song, level, find_patterns(song, level))
