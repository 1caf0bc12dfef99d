"""What to train: the models' names and settings. Needs only the standard library."""

from dataclasses import dataclass

from ..common.errors import InputError

AUTO = "auto"
MODALITIES = ("weather", "soil", "terrain", "coordinates")

# Each network's module in `networks`, which holds its class `Network`.
NETWORKS = {
    "lstm": "lstm",
    "transformer": "transformer",
    "3d-lstm": "lstm_3d",
    "3d-convlstm": "convlstm_3d",
    "aff": "aff",
    "mmgf": "mmgf",
}
FEATURE_FUSION = ("aff", "mmgf")
SINGLE_NETWORKS = (*NETWORKS, *(f"{n}-fusion" for n in NETWORKS if n not in FEATURE_FUSION))
MODELS = (AUTO, *SINGLE_NETWORKS, *(f"{name}-ensemble" for name in SINGLE_NETWORKS))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    model: str = AUTO
    inputs: tuple[str, ...] = ()  # of MODALITIES; empty offers all that the seasons have
    members: int = 5
    epochs: int = 50
    kernel: int = 3
    channels: int = 32
    memory: float = 2.0  # GB of training samples held at once
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kernel % 2 == 0:
            raise InputError(f"`kernel` must be odd, not {self.kernel}.")

    @property
    def network(self) -> str:
        return self.model.removesuffix("-ensemble").removesuffix("-fusion")

    @property
    def ensemble_size(self) -> int:
        return self.members if self.model.endswith("-ensemble") else 1

    @property
    def fusion(self) -> str:
        """How inputs besides Sentinel-2 come in."""
        if self.model == AUTO:
            return "validated"
        if self.network in FEATURE_FUSION:
            return "feature"
        return "input" if "-fusion" in self.model else "none"
