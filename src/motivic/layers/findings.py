"""The layers of one song as Motivic finds them, each sought only when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from motivic.encoder.runtime import Encoder, Model, Vectors, load_encoder
from motivic.errors import UsageError
from motivic.layers.form import Form, find_form
from motivic.layers.harmony import Harmony
from motivic.layers.motifs import BarLabels, PartAnalysis, embed_parts, find_motifs
from motivic.layers.motifs.finding import check_grouping
from motivic.layers.patterns import MAX_NOTES, Pattern, find_patterns
from motivic.song import Song

LAYERS = ("form", "harmony", "patterns", "motifs")


@dataclass(frozen=True)
class Findings:
    """`layers` are those that the user wants. The other attributes are as for `motivic.analyze`."""

    song: Song
    layers: Sequence[str] = LAYERS
    model: Model | Encoder = None
    method: str = "linkage"
    detail: float = 0.5

    def __post_init__(self) -> None:
        if not self.layers or set(self.layers) - set(LAYERS):
            raise UsageError(f"the layers are {', '.join(LAYERS)}, not {self.layers!r}")
        check_grouping(self.method, self.detail)

    def of(self, song: Song) -> "Findings":
        """With the same options, for the piece on other bars or in other parts."""
        return self if song is self.song else replace(self, song=song)

    @cached_property
    def vectors(self) -> list[Vectors]:
        return embed_parts(self.song, load_encoder(self.model))

    @cached_property
    def form(self) -> Form:
        return find_form(self.song, self.vectors)

    @property
    def harmony(self) -> Harmony:
        return self.song.harmony

    @cached_property
    def patterns(self) -> list[Pattern] | None:
        """None for a piece that has too many notes."""
        return find_patterns(self.song) if len(self.song.notes) <= MAX_NOTES else None

    @cached_property
    def motifs(self) -> list[PartAnalysis]:
        return self.described(None)

    def described(self, labels: Sequence[BarLabels] | None) -> list[PartAnalysis]:
        """The motifs that each part's `labels` name."""
        encoder = load_encoder(self.model)
        return find_motifs(self.song, encoder, self.method, self.detail, labels, self.vectors)
