"""The network that says which notes are the tune."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from motivic.models.base import NetworkConfig, NetworkModel


class TuneConfig(NetworkConfig):
    model_type = "motivic-tune"
    traits: int = 89  # these four are set by `motivic.melody.note_graph`
    links: int = 12
    groups: int = 7
    stride: int = 8
    width: int = 64
    link_width: int = 16
    group_width: int = 8
    memory_width: int = 48
    layers: str = "LGLRLGL"  # L reads each note's links, G its groups, and R the whole piece


class LinkLayer(nn.Module):
    """Each note hears from the notes that it is linked to."""

    def __init__(self, config: TuneConfig) -> None:
        super().__init__()
        self.send = nn.Linear(config.width, config.link_width)
        self.hear = nn.Linear(config.links * config.link_width, config.width, bias=False)
        self.keep, self.out = nn.Linear(config.width, config.width), nn.Linear(config.width, config.width)

    def forward(self, notes: Tensor, links: Tensor, groups: Tensor, rows: int) -> Tensor:
        messages = self.send(notes).float().index_select(0, links.flatten()).view(-1, self.hear.in_features)
        return self.out((self.keep(notes) + self.hear(messages)).relu())


class GroupLayer(nn.Module):
    """Each note hears the mean of each of its groups, and so learns the habits of this one piece."""

    def __init__(self, config: TuneConfig) -> None:
        super().__init__()
        self.send = nn.Linear(config.width, config.groups * config.group_width)
        self.hear = nn.Linear(config.groups * config.group_width, config.width, bias=False)
        self.keep, self.out = nn.Linear(config.width, config.width), nn.Linear(config.width, config.width)
        self.group_width = config.group_width

    def forward(self, notes: Tensor, links: Tensor, groups: Tensor, rows: int) -> Tensor:
        messages, groups = self.send(notes).float().relu().view(-1, self.group_width), groups.flatten()
        ones = torch.ones_like(messages[:, 0])
        sizes = ones.scatter_add(0, groups, ones)  # one too many, so that a small group says less
        sums = torch.zeros_like(messages).scatter_add(0, groups[:, None].expand_as(messages), messages)
        means = (sums / sizes[:, None]).index_select(0, groups).view(-1, self.hear.in_features)
        return self.out((self.keep(notes) + self.hear(means)).relu())


class RecurrentLayer(nn.Module):
    """Reads the piece both ways, several notes at a time, and tells each note what it found."""

    def __init__(self, config: TuneConfig) -> None:
        super().__init__()
        self.send = nn.Linear(config.width, config.width)
        self.memory = nn.LSTM(config.width, config.memory_width, batch_first=True, bidirectional=True)
        self.out, self.stride = nn.Linear(2 * config.memory_width, config.width), config.stride

    def forward(self, notes: Tensor, links: Tensor, groups: Tensor, rows: int) -> Tensor:
        steps = self.send(notes).relu().view(rows, -1, self.stride, notes.shape[1])
        return self.out(self.memory(steps.mean(2))[0])[:, :, None].expand_as(steps).flatten(0, 2)


class TuneModel(NetworkModel):
    """Gives each note of a piece the log odds that it belongs to the tune.

    It reads intervals, times and lengths, and which notes share a part, but no names, loudness or barlines.
    """

    config_class = TuneConfig

    def __init__(self, config: TuneConfig) -> None:
        super().__init__(config)
        width, kinds = config.width, {"L": LinkLayer, "G": GroupLayer, "R": RecurrentLayer}
        self.read = nn.Sequential(nn.Linear(config.traits, width), nn.ReLU(), nn.Linear(width, width))
        self.layers = nn.ModuleList(kinds[kind](config) for kind in config.layers)
        self.judge = nn.Linear(width, 1)
        self.post_init()

    def forward(self, traits: Tensor, links: Tensor, groups: Tensor) -> dict[str, Tensor]:
        """From (rows, steps, stride, traits), (notes, links) and (notes, groups): see `as_inputs`."""
        notes = self.read(traits.flatten(0, 2))
        for layer in self.layers:
            notes = notes + layer(layer_norm(notes, notes.shape[1:]), links, groups, len(traits))
        return {"log_odds": self.judge(notes).flatten()}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        config, notes = self.config, count * self.config.stride
        return {
            "traits": torch.randn(1, count, config.stride, config.traits),
            "links": torch.randint(notes, (notes, config.links)),
            "groups": torch.randint(notes, (notes, config.groups)),
        }
