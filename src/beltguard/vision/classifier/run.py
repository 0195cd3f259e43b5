"""A fitted classifier: what is stored, and how it runs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import cv2
import numpy as np

from beltguard.core.contract import Fitted
from beltguard.vision.blank import BLANK
from beltguard.vision.classifier.familiar import Familiar
from beltguard.vision.classifier.features import Extractor, Features, Pooling, matrix, place_weights
from beltguard.vision.classifier.head import Head, softmax

UNFAMILIAR = "the picture is unlike any in training"
_STRONG = 8.0  # log odds


@dataclass(frozen=True)
class Reading:
    """The answer for one picture."""

    probabilities: np.ndarray
    """One for each of the classifier's classes."""
    doubt: str
    """Why the probabilities mean nothing for this picture, or ""."""


@dataclass(frozen=True)
class Classifier:
    classes: list[str]
    extractor: Extractor
    """It has one focus."""
    head: Head
    familiar: Familiar
    note: str = ""
    """A sentence for the report, where the data was too little to calibrate on."""

    @classmethod
    def restore(cls, fitted: Fitted) -> "Classifier":
        facts, arrays = fitted.facts, fitted.arrays
        pooling = Pooling(**facts["pooling"] | {"size": tuple(facts["pooling"]["size"])})
        return cls(
            facts["classes"],
            Extractor(fitted.files["backbone.onnx"], pooling, [facts["focus"]]),
            Head(arrays["weights"], arrays["bias"]),
            Familiar(arrays["references"], facts["distance_limit"]),
            facts["note"],
        )

    def fitted(self) -> Fitted:
        facts = {
            "classes": self.classes,
            "pooling": asdict(self.extractor.pooling),
            "focus": self.extractor.focuses[0],
            "distance_limit": self.familiar.limit,
            "note": self.note,
        }
        arrays = {"weights": self.head.weights, "bias": self.head.bias, "references": self.familiar.references}
        return Fitted(facts, arrays, {"backbone.onnx": self.extractor.graph})

    def classify(self, pictures: Sequence[np.ndarray]) -> list[Reading]:
        """Read RGB pictures of any size."""
        return self.read(list(self.extractor(pictures)))

    def read(self, features: Sequence[Features]) -> list[Reading]:
        probabilities = softmax(self.head(matrix(features, self.extractor.focuses[0])))
        strange = self.familiar.distance(np.array([one.gist for one in features])) > self.familiar.limit
        return [
            Reading(chances, BLANK if one.blank else UNFAMILIAR if far else "")
            for one, chances, far in zip(features, probabilities, strange, strict=True)
        ]

    def activation(self, rgb: np.ndarray, label: int, against: int) -> np.ndarray:
        """`evidence`, smoothed, from 0 to 1. It is scaled by its peak, but never so far that a trace looks strong."""
        evidence = self.evidence(rgb, label, against)
        smooth = cv2.GaussianBlur(evidence, (0, 0), len(evidence) / 16)
        return np.clip(smooth / max(float(smooth.max()), _STRONG), 0, 1)

    def evidence(self, rgb: np.ndarray, label: int, against: int) -> np.ndarray:
        """The class activation map (Zhou et al., 2016) of one class against another.

        M(x, y) = Σ_k w_k f_k(x, y) + b, with w and b the difference between the two classes' weights, times the
        weight of the place. Its mean is the log of their odds: exactly, where the backbone's maps are of one size.
        """
        focus = self.extractor.focuses[0]
        shares = self.extractor.shares(rgb, focus)
        weights, bias = (part[..., label] - part[..., against] for part in (self.head.weights, self.head.bias))
        blocks = np.split(weights, np.cumsum([share.shape[-1] for share in shares])[:-1])
        height, width = sorted({share.shape[:2] for share in shares})[:2][-1]  # the coarsest size but one
        maps = [
            cv2.resize(share @ block, (width, height), interpolation=cv2.INTER_AREA)
            for share, block in zip(shares, blocks, strict=True)
        ]
        return (np.sum(maps, axis=0) + bias) * place_weights((height, width), focus) * height * width
