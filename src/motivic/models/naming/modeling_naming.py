"""The model that weighs the plans of a piece."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class NamingConfig(NetworkConfig):
    model_type = "motivic-naming"
    forms: int = 15
    traits: int = 30
    width: int = 4
    members: int = 8


class NamingModel(NetworkModel):
    """Scores how well a piece fits each form, or having no name, from the traits of its plan.

    It is an ensemble, whose members disagree about a piece that is unlike any they have learnt from.
    """

    config_class = NamingConfig

    def __init__(self, config: NamingConfig) -> None:
        super().__init__(config)
        shape, each = (config.forms, config.traits), (config.members, config.forms)
        self.means, self.spreads = nn.Buffer(torch.zeros(shape)), nn.Buffer(torch.ones(shape))
        self.weights = nn.Parameter(torch.zeros(*each, config.traits))
        self.biases = nn.Parameter(torch.zeros(each))
        # Each fault can only count against a form, so that no wealth of other evidence makes up for it.
        self.faults = nn.Parameter(0.2 * torch.randn(*each, config.traits, config.width))
        self.tolerances = nn.Parameter(torch.ones(*each, config.width))
        self.post_init()

    def forward(self, traits: Tensor, is_possible: Tensor) -> dict[str, Tensor]:
        """From (pieces, forms, traits) and (pieces, forms): each form's chance, and that by each member."""
        standard = ((traits - self.means) / self.spreads).clamp(-3, 3)
        faults = torch.einsum("pft,mftw->pmfw", standard, self.faults) - self.tolerances
        scores = torch.einsum("pft,mft->pmf", standard, self.weights) + self.biases
        scores = scores - nn.functional.softplus(faults).sum(3)
        chances = scores.masked_fill(~is_possible[:, None], -1e4).softmax(2)
        return {"chances": chances.mean(1), "member_chances": chances}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        traits = torch.rand(count, self.config.forms, self.config.traits)
        return {"traits": traits, "is_possible": traits[..., 0] > 0.3}
