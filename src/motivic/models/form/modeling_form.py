"""The form's network."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class FormConfig(NetworkConfig):
    model_type = "motivic-form"
    format_version: int = 2
    # The sizes of the inputs, which `motivic.layers.form.similarity` makes.
    barlines: int = 348
    style: int = 18  # the last of those, which describe the whole piece
    cues: tuple[int, int] | list[int] = (24, 18)
    pairs: tuple[int, int] | list[int] = (10, 121)
    spans: tuple[int, int] | list[int] = (48, 22)
    width: int = 48  # for each barline. Its partners get half of that, and its spans and places a third
    dropout: float = 0.2


class Round(nn.Module):
    """Each barline looks to either side, and then consults its partners, so that repeats divide alike."""

    def __init__(self, config: FormConfig, reaches: tuple[int, int]) -> None:
        super().__init__()
        width, half = config.width, config.width // 2
        self.reaches, self.active = reaches, nn.Sequential(nn.ReLU(), nn.Dropout(config.dropout))
        self.contexts = nn.ModuleList(nn.Linear(3 * width, width) for _ in reaches)
        self.pair, self.partner = nn.Linear(half, half), nn.Linear(width, half)
        self.trust, self.heard = nn.Linear(half, 1), nn.Linear(half, width)

    def forward(self, hidden: Tensor, pairs: Tensor, partners: Tensor, bounds: Tensor) -> Tensor:
        for reach, context in zip(self.reaches, self.contexts, strict=True):
            around = _rows(self.active(hidden), _shifted(bounds, torch.tensor([-reach, 0, reach])))
            hidden = hidden + context(around.flatten(1))
        told = (self.pair(pairs) + _rows(self.partner(self.active(hidden)), partners)).relu()
        trust = self.trust(pairs).clamp(max=10).exp()
        return hidden + self.heard((trust * told).sum(1) / (1 + trust.sum(1)))


class SpanScores(nn.Module):
    """Linear in a span's first barline and in the span itself, with a score for each length."""

    def __init__(self, config: FormConfig, barline_width: int, span_width: int) -> None:
        super().__init__()
        self.start, self.span = nn.Linear(barline_width, 2), nn.Linear(span_width, 2)
        self.lengths = nn.Parameter(-torch.arange(1, config.spans[0] + 1).log().repeat_interleave(2))

    def forward(self, barlines: Tensor, spans: Tensor) -> Tensor:
        return self.start(barlines)[:, None] + self.span(spans) + self.lengths.view(-1, 2)


class FormModel(NetworkModel):
    """Scores spans of bars as phrases and sections, and finds their upbeats."""

    config_class = FormConfig

    def __init__(self, config: FormConfig) -> None:
        super().__init__(config)
        width, half, third = config.width, config.width // 2, config.width // 3
        self.cue, self.pair = nn.Linear(config.cues[1], third), nn.Linear(config.pairs[1], half)
        self.barline = nn.Linear(config.barlines + 4 * third + half, width)
        self.rounds = nn.ModuleList(Round(config, reaches) for reaches in ((1, 2), (4, 1), (8, 2)))
        self.active = nn.Sequential(nn.ReLU(), nn.Dropout(config.dropout))
        self.start, self.end, self.upbeat = (nn.Linear(width, third) for _ in range(3))
        self.span = nn.Linear(config.spans[1], third)
        self.lengths = nn.Parameter(torch.zeros(config.spans[0], third))
        self.scores, self.sonata_scores = (
            SpanScores(config, width, third),
            SpanScores(config, config.barlines, config.spans[1]),
        )
        self.sonata = nn.Linear(config.style, 1)
        self.places, self.place_score = nn.Parameter(torch.zeros(config.cues[0], third)), nn.Linear(third, 1)
        self.place = nn.Linear(third, third)
        self.post_init()

    def forward(
        self,
        barlines: Tensor,
        cues: Tensor,
        partners: Tensor,
        pairs: Tensor,
        spans: Tensor,
        bounds: Tensor,
    ) -> dict[str, Tensor]:
        """The last axis of a result is for phrases and sections.

        Args:
            barlines: (barlines, features), of one piece or of several end to end.
            cues: (barlines, places, features), for the places around each at which a phrase may start.
            partners: (barlines, partners): the rows with the most similar music before or after them.
            pairs: (barlines, partners, features): how the music around each partner compares.
            spans: (barlines, lengths, features): how the 1, 2, 3... bars from each barline repeat.
            bounds: (barlines, 2): the first and the last row of each one's piece.
        """
        pairs, places = self.pair(pairs).relu(), (self.cue(cues) + self.places).relu() * cues[..., :1]
        strongest = [each.amax(1) for each in (pairs, *places.chunk(4, 1))]
        hidden = self.barline(torch.cat([barlines, *strongest], 1))
        for each in self.rounds:
            hidden = each(hidden, pairs, partners, bounds)
        hidden = self.active(hidden)
        ends = _rows(self.end(hidden), _shifted(bounds, torch.tensor(range(1, len(self.lengths) + 1))))
        wholes = (self.start(hidden)[:, None] + ends + self.span(spans) + self.lengths).relu()
        places = self.place_score((self.place(places) + self.upbeat(hidden)[:, None]).relu())
        return {
            "span_scores": self.scores(hidden, wholes),
            # The layers learn a few sonatas by heart, so these have linear scores as well.
            "sonata_scores": self.sonata_scores(barlines, spans),
            "sonata_odds": self.sonata(barlines[:, -self.config.style :])[:, 0],
            "place_log_chances": (places + 100 * (cues[..., :1] - 1))[..., 0].log_softmax(1),
        }

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        config = self.config
        return {
            "barlines": torch.rand(count, config.barlines),
            **{name: torch.rand(count, *getattr(config, name)) for name in ("cues", "pairs", "spans")},
            "partners": torch.randint(count, (count, config.pairs[0])),
            "bounds": torch.tensor([[0, count - 1]] * count),
        }


def _shifted(bounds: Tensor, bars: Tensor) -> Tensor:
    """The rows that lie so many bars after each row, stopping at the ends of its piece."""
    rows = torch.ones_like(bounds[:, :1]).cumsum(0) - 1 + bars.to(bounds.device)
    return rows.clamp(bounds[:, :1], bounds[:, 1:])


def _rows(values: Tensor, rows: Tensor) -> Tensor:
    return nn.functional.embedding(rows, values)
