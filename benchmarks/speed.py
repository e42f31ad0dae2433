"""CPU time from decoded image to certified pose, beside MediaPipe's on the same images.

    python benchmarks/speed.py --mediapipe PYTHON RUN...

PYTHON is an interpreter that has mediapipe==0.10.14. Each RUN is a folder of `pose-core run`. The
two systems take turns image by image, so a busy machine slows both alike.
"""

import argparse
import subprocess
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from data_catalog import open_dataset
from pose_core import Model, compute_features, read_image

STEPS = "features", "unaries", "search"


def time_steps(model, image):
    times = [time.process_time()]
    view = model.framing.view(image.shape[1::-1])
    working = view.render(image)
    features = compute_features(working, model.settings.features)
    times.append(time.process_time())
    unaries = model.unaries(features)
    times.append(time.process_time())
    model.estimate(view, working, unaries, [model.settings.headline])
    return np.diff([*times, time.process_time()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--mediapipe", required=True)
    parser.add_argument("--dataset", default="parse")
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()
    models = {run.name: Model.load(run) for run in options.runs}
    figures = open_dataset(options.dataset).test[: options.limit]

    command = [options.mediapipe, Path(__file__).with_name("mediapipe_peer.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    theirs, ours = [], {name: [] for name in models}
    with subprocess.Popen(command, text=True, **pipes) as peer, threadpool_limits(1):
        for figure in figures[0], *figures:  # the first only warms up
            print(figure.path, file=peer.stdin, flush=True)
            theirs.append(float(peer.stdout.readline()))
            image = read_image(figure.path)
            for name, model in models.items():
                ours[name].append(time_steps(model, image))

    yardstick = 1000 * np.median(theirs[1:])
    print(f"Median CPU ms over {len(figures)} images. MediaPipe: {yardstick:.1f}")
    print(f"{'':16}" + "".join(f"{step:>10}" for step in (*STEPS, "all", "ratio")))
    for name, times in ours.items():
        times = 1000 * np.array(times[1:])
        total = np.median(times.sum(axis=1))
        row = *np.median(times, axis=0), total, total / yardstick
        print(f"{name:16}" + "".join(f"{value:10.2f}" for value in row))


if __name__ == "__main__":
    main()
