"""Fit a scorer to samples with scikit-learn: linear SVMs, or one small network for all parts."""

import warnings
from typing import Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from pose_core.arrays import Floats
from pose_core.detectors.scorer import Scorer, divided_by_sum
from pose_core.settings import DetectorSettings
from pose_core.training.sampling import BACKGROUND, Samples

_CHUNK = 8192  # samples widened from their stored precision at a time
import os
_E=lambda k,d: type(d)(os.environ.get(k,d))


class Learner(Protocol):
    def fit(self, samples: Samples) -> Scorer:
        """Learn from all samples so far. Each call brings the earlier ones and harder ones."""


class Standardiser:
    """Centres descriptors and evens out their channels; then folds that into a scorer's weights."""

    def __init__(self, descriptors: Floats, depth: int, divide_by_sum: bool) -> None:
        self.divide_by_sum = divide_by_sum
        some = self._widen(descriptors[:: max(1, len(descriptors) // _CHUNK)])
        self.mean = some.mean(axis=0)
        spread = some.reshape(-1, depth).std(axis=0)
        self.spread = np.resize(np.maximum(spread, spread.max() / 20 + 1e-9), len(self.mean))

    def __call__(self, descriptors: Floats) -> Floats:
        values = self._widen(descriptors)
        values -= self.mean
        values /= self.spread
        return values

    def scorer(self, weights: list[Floats], biases: list[Floats]) -> Scorer:
        first = weights[0] / self.spread[:, None]
        return Scorer(
            tuple(np.array(w, np.float32, order="C") for w in (first, *weights[1:])),
            tuple(np.array(b, np.float32) for b in (biases[0] - self.mean @ first, *biases[1:])),
            self.divide_by_sum,
        )

    def _widen(self, descriptors: Floats) -> Floats:
        values = descriptors.astype(np.float32)
        return divided_by_sum(values) if self.divide_by_sum else values


class SvmLearner:
    """A linear SVM for each class, against the background and the other detectors' parts."""

    PENALTY = _E("C",0.002)
    POSITIVES, NEGATIVES = 2000, 10_000  # liblinear copies its input at 16 bytes a number

    def __init__(self, classes: int, standardise: Standardiser, settings: DetectorSettings) -> None:
        self.classes, self.standardise, self.settings = classes, standardise, settings
        self.rng = np.random.default_rng(settings.seed)
        self.weights = np.zeros((len(standardise.mean), classes), np.float32)
        self.biases = np.full(classes, -3, np.float32)  # stays so for a class never seen

    def fit(self, samples: Samples) -> Scorer:
        chunks = np.array_split(samples.descriptors, len(samples.classes) // _CHUNK + 1)
        scores = np.concatenate([self.standardise(chunk) @ self.weights for chunk in chunks])
        scales = len(self.settings.scales)
        for label in np.setdiff1d(samples.classes, BACKGROUND):
            right = self.rng.permutation(np.flatnonzero(samples.classes == label))
            wrong = self.rng.permutation(np.flatnonzero(samples.classes // scales != label // scales))
            hardest = wrong[np.argsort(-scores[wrong, label], kind="stable")]
            half = self.NEGATIVES // 2
            wrong = np.union1d(hardest[:half], wrong[-half:])
            rows = np.concatenate([right[: self.POSITIVES], wrong])
            svm = self.svm().fit(
                self.standardise(samples.descriptors[rows]), samples.classes[rows] == label
            )
            self.weights[:, label], self.biases[label] = svm.coef_[0], svm.intercept_[0]
        return self.standardise.scorer([self.weights], [self.biases])

    def svm(self) -> LinearSVC:
        return LinearSVC(
            C=self.PENALTY, dual=True, tol=0.1, intercept_scaling=5, random_state=self.settings.seed
        )


class NetworkLearner:
    """One perceptron over all classes. A class's score is its log odds against the background."""

    EPOCHS = _E("EP",3)

    def __init__(self, classes: int, standardise: Standardiser, settings: DetectorSettings) -> None:
        self.labels = np.arange(BACKGROUND, max(classes, 2))  # two alone would get one output
        self.classes, self.standardise = classes, standardise
        self.rng = np.random.default_rng(settings.seed)
        self.network = MLPClassifier(
            settings.hidden,
            alpha=_E("AL",0.3),
            batch_size=256,
            learning_rate_init=_E("LR",0.002),
            shuffle=False,
            random_state=settings.seed,
        )

    def fit(self, samples: Samples) -> Scorer:
        count = len(samples.classes)
        history = []
        for _ in range(self.EPOCHS):
            for rows in np.array_split(self.rng.permutation(count), max(count // _CHUNK + 1, 8)):
                inputs = self.standardise(samples.descriptors[rows])
                if _E("DO",0.):
                    k=_E("DO",0.)
                    inputs=(inputs.reshape(len(rows),70,-1)*((self.rng.random((len(rows),70,1),np.float32)>k)/np.float32(1-k))).reshape(len(rows),-1).astype('f')
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    self.network.partial_fit(inputs, samples.classes[rows], classes=self.labels)
                history.append([p.copy() for p in self.network.coefs_ + self.network.intercepts_])
        # The mean of the last steps is steadier than any one of them.
        mean = [np.mean(values, axis=0) for values in zip(*history[len(history) // 2 :], strict=True)]
        weights, biases = mean[: len(mean) // 2], mean[len(mean) // 2 :]
        for layers in weights, biases:
            layers[-1] = layers[-1][..., 1 : 1 + self.classes] - layers[-1][..., :1]
        return self.standardise.scorer(weights, biases)


LEARNERS = {"svm": SvmLearner, "network": NetworkLearner}
