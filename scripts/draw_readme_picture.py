"""Draw the README's picture: a model's poses on the first test figures of `puppets`.

pose-core run && python scripts/draw_readme_picture.py runs/puppets-default
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from data_catalog import open_dataset
from pose_core import Model, draw_pose

if __name__ == "__main__":
    model = Model.load(sys.argv[1])
    pictures = [
        draw_pose(figure.path, model.predict(figure.path), longest_side=234)
        for figure in open_dataset("puppets").test[:6]
    ]
    Image.fromarray(np.hstack(pictures)).save(
        Path(__file__).parents[1] / "docs/poses.jpg", quality=90
    )
