"""The tables of an output folder."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from data_catalog.spreadsheets import Sheet, write_rows
from pose_core.pose import Pose
from pose_core.skeleton import Skeleton

PART_COLUMNS = ("image", "method", "part", "x1", "y1", "x2", "y2")
KEYPOINT_COLUMNS = ("image", "method", "keypoint", "x", "y", "confidence")


class Solve(NamedTuple):
    """A row of solves.csv."""

    image: str
    method: str
    energy: float
    lower_bound: float
    certified: bool
    nodes: int
    cpu_seconds: float


class Failure(NamedTuple):
    """A row of failures.csv."""

    image: str
    stage: str
    reason: str


def write_poses(
    folder: Path, skeleton: Skeleton, poses: Iterable[tuple[str, Mapping[str, Pose]]]
) -> None:
    """Stream (image, pose by method) into parts.csv, keypoints.csv and solves.csv."""
    with (
        write_rows(folder / "parts.csv", PART_COLUMNS) as add_part,
        write_rows(folder / "keypoints.csv", KEYPOINT_COLUMNS) as add_keypoint,
        write_rows(folder / "solves.csv", Solve._fields) as add_solve,
    ):
        for image, by_method in poses:
            for method, pose in by_method.items():
                sticks = pose.sticks.astype(float).round(3).reshape(-1, 4).tolist()
                for part, ends in zip(skeleton.part_names, sticks, strict=True):
                    add_part([image, method, part, *ends])
                points = pose.keypoints.astype(float).round(3).tolist()
                for name, xy, sure in zip(skeleton.keypoints, points, pose.confidence, strict=True):
                    add_keypoint([image, method, name, *xy, round(float(sure), 4)])
                energies = round(float(pose.energy), 6), round(float(pose.lower_bound), 6)
                work = int(pose.nodes), round(pose.cpu_seconds, 5)
                add_solve([image, method, *energies, str(pose.certified).lower(), *work])


def read_solves(folder: Path) -> Iterator[Solve]:
    """The rows of solves.csv."""
    sheet = Sheet(folder / "solves.csv")
    for row in sheet.records(*Solve._fields):
        yield Solve(
            row["image"],
            row["method"],
            float(row["energy"] or "nan"),
            float(row["lower_bound"] or "nan"),
            row["certified"].lower() == "true",
            int(row["nodes"]),
            float(row["cpu_seconds"]),
        )


def write_failures(folder: Path, failures: Iterable[tuple[str, str, str]]) -> None:
    """Write (image, stage, reason) rows to failures.csv."""
    with write_rows(folder / "failures.csv", Failure._fields) as add:
        for failure in failures:
            add(failure)


def read_failures(folder: Path) -> list[Failure]:
    """The rows of failures.csv; none if there is no such file."""
    if not (path := folder / "failures.csv").exists():
        return []
    return [Failure(*row.values()) for row in Sheet(path).records(*Failure._fields)]
