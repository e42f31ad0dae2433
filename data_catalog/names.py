"""Match an image's path as one program wrote it to the same image as another names it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from pose_core.errors import InputError


def clean_path(written: str) -> str:
    """A path with forward slashes and no empty or `.` steps."""
    steps = written.strip().replace("\\", "/").split("/")
    return "/".join(step for at, step in enumerate(steps) if step != "." and (step or not at))


class PathIndex:
    """Finds the one known path that a written path means.

    Two paths agree when one ends with the other, whatever the case and the encoding of accents:
    `im1.jpg` and `D:\\lsp\\images\\im1.jpg` both mean `images/im1.jpg`, but `b/im1.jpg` does not.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._exact = {clean_path(path): path for path in paths}
        self._whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._endings: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in self._exact.values():
            steps = _steps(path)
            self._whole[steps].append(path)
            for start in range(1, len(steps)):
                self._endings[steps[start:]].append(path)

    def find(self, written: str) -> str | None:
        """The known path, or None. Raises `InputError` if several agree equally well."""
        if exact := self._exact.get(clean_path(written)):
            return exact
        steps = _steps(written)
        shorter = (self._whole.get(steps[start:]) for start in range(1, len(steps)))
        found = (
            self._whole.get(steps) or self._endings.get(steps) or next(filter(None, shorter), [])
        )
        if len(found) > 1:
            raise InputError(f"{written} could be {found[0]} or {found[1]}. Give its folder too.")
        return found[0] if found else None


def _steps(path: str) -> tuple[str, ...]:
    folded = unicodedata.normalize("NFC", clean_path(path)).casefold()
    return tuple(step for step in folded.split("/") if step not in ("", ".."))
