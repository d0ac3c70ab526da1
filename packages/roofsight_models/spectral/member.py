"""One spectral classifier: the bands that it reads, and what it makes of them."""

from typing import Literal

from pydantic import Field

from roofsight_core.documents import Strict

Classifier = Literal["SVM", "ANN", "SAM"]


class Spectral(Strict):
    subset: str
    """What its bands are called."""
    bands: list[int]
    """Columns of the table of pixels."""
    classifier: Classifier = "SVM"
    reduction: Literal["standard", "whitened", "PCA", "MNF"] = "standard"
    """Whitening makes the spread within a class round, so that like bands count once."""
    logarithm: bool = False
    penalty: float = 100
    reach: float = 1
    """The RBF kernel's gamma, times the features' total variance."""
    angle: float = 0.3
    seed: int = 0
    curve: dict[int, float] = Field(default_factory=dict)
    """The search's cross-validated accuracy for each number of bands."""

    @property
    def title(self) -> str:
        return f"{self.classifier} on {self.subset}"
