"""Train the model that ships in the package, on the training splits of lsp-oc and parse.

python scripts/train_human_model.py
"""

from pathlib import Path

from rich.progress import track

import pose_core
from data_catalog import open_dataset
from pose_core import read_image


def with_progress(function, items, label):
    return map(function, track(items, label))


if __name__ == "__main__":
    settings = pose_core.load_settings()
    examples = [
        pose_core.LabelledImage(read_image(figure.path), figure.keypoints, settings.features)
        for name in ("lsp-oc", "parse")
        for figure in open_dataset(name).train
    ]
    model = pose_core.train(examples, pose_core.HUMAN, settings, with_progress)
    model.save(Path(pose_core.__file__).with_name("human_model"))
