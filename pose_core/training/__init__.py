"""Learn a model from labelled figures."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pose_core.anatomy import Anatomy
from pose_core.body import Body
from pose_core.errors import InputError
from pose_core.model import Model
from pose_core.settings import Settings
from pose_core.skeleton import Skeleton
from pose_core.training.examples import (
    Example,
    LabelledImage,
    Mapper,
    Shot,
    frame_examples,
    serial,
    take_shots,
    training_views,
)
from pose_core.views import Framing

__all__ = ["Example", "LabelledImage", "Mapper", "train", "training_settings", "training_views"]

TRAINING_VERSION = 1
"""Part of a cached model's key: raise it when the same input trains another model."""


def train(
    examples: Sequence[Example], skeleton: Skeleton, settings: Settings, mapper: Mapper = serial
) -> Model:
    """Learn detectors and springs; then tune weights and calibrate on held-back examples."""
    if len(examples) < 2:
        raise InputError(f"training needs at least 2 labelled figures; found {len(examples)}")
    framing = frame_examples(examples, skeleton, settings)
    shots = take_shots(examples, skeleton, settings)
    body = Body.measure(skeleton, np.array([own[0].keypoints for own in shots]))
    fit = partial(_fit, body=body, framing=framing, settings=settings)
    (model,) = mapper(fit, [[shot for own in shots for shot in own]], "Train detectors")
    return model


def training_settings(settings: Settings) -> dict[str, Any]:
    """The settings that decide what `train` returns; `Model.with_settings` applies the rest."""
    return settings.model_dump(mode="json", exclude={"methods", "energy", "search"})


def _fit(shots: list[Shot], body: Body, framing: Framing, settings: Settings) -> Model:
    from pose_core.training.detector_fit import fit_detectors  # only workers need scikit-learn

    anatomy = Anatomy.learn(body, np.array([shot.keypoints for shot in shots]), settings.springs)
    return Model(settings, framing, anatomy, fit_detectors(shots, body, settings))
