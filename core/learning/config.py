"""The models' names and settings. QGIS imports this, so it needs only the standard library."""

from dataclasses import dataclass

from ..common.errors import InputError

AUTO = "auto"
MODALITIES = ("weather", "soil", "terrain", "coordinates")
NETWORKS = ("lstm", "transformer", "3d-lstm", "3d-convlstm", "aff", "mmgf")
FEATURE_FUSION = ("aff", "mmgf")
SINGLE_NETWORKS = (*NETWORKS, *(f"{net}-fusion" for net in NETWORKS if net not in FEATURE_FUSION))
MODELS = (AUTO, *SINGLE_NETWORKS, *(f"{name}-ensemble" for name in SINGLE_NETWORKS))
# Inputs are clipped here: further from the mean, a value is a fault and not a signal.
MAX_Z_SCORE = 6.0


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    model: str = AUTO
    inputs: tuple[str, ...] = ()  # of MODALITIES; empty allows all that the seasons have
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
        """How the model combines Sentinel-2 with the other modalities."""
        if self.model == AUTO:
            return "validated"
        if self.network in FEATURE_FUSION:
            return "feature"
        return "input" if "-fusion" in self.model else "none"
