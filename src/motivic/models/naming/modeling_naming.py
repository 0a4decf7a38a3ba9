"""The model that weighs the plans of a piece."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class NamingConfig(NetworkConfig):
    model_type = "motivic-naming"
    forms: int = 14
    traits: int = 24
    width: int = 8


class NamingModel(NetworkModel):
    """Scores how well a piece fits each form, from the traits of its plan. Having no name scores 0."""

    config_class = NamingConfig

    def __init__(self, config: NamingConfig) -> None:
        super().__init__(config)
        shape = config.forms, config.traits
        self.means, self.spreads = nn.Buffer(torch.zeros(shape)), nn.Buffer(torch.ones(shape))
        self.weights, self.biases = nn.Parameter(torch.zeros(shape)), nn.Parameter(torch.zeros(config.forms))
        # Each fault can only count against a form, so that no wealth of other evidence makes up for it.
        self.faults = nn.Parameter(0.2 * torch.randn(*shape, config.width))
        self.tolerances = nn.Parameter(torch.ones(config.forms, config.width))
        self.post_init()

    def forward(self, traits: Tensor, is_possible: Tensor) -> dict[str, Tensor]:
        """From (pieces, forms, traits) and (pieces, forms), the log chance of each form and then of none."""
        standard = ((traits - self.means) / self.spreads).clamp(-4, 4)
        faults = nn.functional.softplus((standard[..., None] * self.faults).sum(2) - self.tolerances)
        scores = (standard * self.weights).sum(2) + self.biases - faults.sum(2)
        scores = nn.functional.pad(scores.masked_fill(~is_possible, -1e4), (0, 1))
        return {"log_chances": scores.log_softmax(1)}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        traits = torch.rand(count, self.config.forms, self.config.traits)
        return {"traits": traits, "is_possible": traits[..., 0] > 0.3}
