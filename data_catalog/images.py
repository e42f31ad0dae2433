"""Find image files, and read them as a viewer shows them: upright, in 8-bit RGB."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from pose_core.arrays import RGB
from pose_core.errors import InputError

MAX_PIXELS = 150_000_000

_FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif .mpo",
    "PNG": ".png .apng",
    "BMP": ".bmp",
    "GIF": ".gif",
    "PPM": ".ppm .pgm .pbm .pnm",
    "TIFF": ".tif .tiff",
    "WEBP": ".webp",
    "AVIF": ".avif",
    "JPEG2000": ".jp2 .j2k .jpx",
    "PCX": ".pcx",
    "TGA": ".tga",
}
# Pillow cannot read a phone's HEIC files. They are listed so as to be reported, not passed over.
_SUFFIXES = frozenset([*" ".join(_FORMATS.values()).split(), ".heic", ".heif"])
_CAMERA_DEPTHS = (8, 10, 12, 14, 16, 32)
_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B"}


def read_image(source: Path | bytes) -> RGB:
    """Decode a file or its bytes to (height, width, 3), turned as its EXIF data says.

    Transparency is laid over white. Deep images are scaled by the smallest camera depth that holds
    their brightest pixel, so 12-bit data in a 16-bit file keeps its contrast.
    """
    with _open(source) as image:
        low_bytes = _low_bytes(source) if _raw_mode(image).startswith("RGB;16") else None
        ImageOps.exif_transpose(image, in_place=True)
        if low_bytes is not None:
            return _to_8_bits(np.asarray(image).astype(np.uint16) << 8 | low_bytes)
        if image.mode.startswith(("I", "F")):
            return np.repeat(_to_8_bits(np.asarray(image))[..., None], 3, axis=-1)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def image_size(source: Path | bytes) -> tuple[int, int]:
    """The (width, height) that `read_image` will give, from the header alone."""
    with _open(source) as image:
        # Pillow reports a TIFF's size already turned, and decodes a whole PNG to seek late EXIF.
        exif = {} if image.format == "TIFF" else Image.Image.getexif(image)
        sideways = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if sideways else image.size


def is_image(path: Path) -> bool:
    """Whether a file is named like an image. Hidden files, such as macOS's `._*`, are not."""
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")


def walk_files(folder: Path) -> Iterator[Path]:
    """The files at any depth under a folder, in order, hidden folders apart."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files))


def find_images(paths: Iterable[Path]) -> list[tuple[str, Path]]:
    """The given files and the images under the given folders, each with a name of its own.

    The name is the path within the folder given. If two would be alike, all start from the
    deepest folder that they share.
    """
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (keeps links' names)
    found: dict[Path, str] = {}
    for path in paths:
        if path.is_dir():
            images = filter(is_image, walk_files(path))
            found |= {image: image.relative_to(path).as_posix() for image in images}
        elif path.exists():
            found[path] = path.name
        else:
            raise InputError(f"{path} does not exist. Give image files, or folders that hold them.")
    if not found:
        where = ", ".join(map(str, paths))
        raise InputError(f"No images in {where}. Expected files such as .jpg, .png or .tif.")
    if len(set(found.values())) < len(found):
        shared = os.path.commonpath(list(found))
        found = {image: image.relative_to(shared).as_posix() for image in found}
    return [(name, image) for image, name in found.items()]


@contextmanager
def _open(source: Path | bytes) -> Iterator[ImageFile.ImageFile]:
    """Open an image, and turn whatever goes wrong while it is read into a short reason."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, "r", (*_FORMATS,)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it") from None
    except UnidentifiedImageError:
        raise InputError("not an image in a known format; save it as JPEG or PNG") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the image: {reason}") from None


def _raw_mode(image: ImageFile.ImageFile) -> str:
    """How the pixels are laid out in a PNG or TIFF file, in Pillow's notation."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    args = image.tile[0].args
    return str(args[0] if isinstance(args, tuple) else args)


def _low_bytes(source: Path | bytes) -> RGB:
    """Pillow keeps 16-bit colour's high byte. Told the opposite byte order, it keeps the low."""
    with _open(source) as image:
        mode = "RGB" + _OTHER_BYTE[_raw_mode(image)[3:]]
        image.tile = [
            tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
            for tile in image.tile
        ]
        return np.asarray(ImageOps.exif_transpose(image))


def _to_8_bits(pixels: NDArray) -> RGB:
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels, posinf=0)
        pixels = np.rint(pixels * 255 if pixels.max() <= 1 else pixels).astype(np.int32)
    bits = int(pixels.max()).bit_length()
    depth = next(depth for depth in _CAMERA_DEPTHS if bits <= depth)
    return (np.maximum(pixels, 0) >> (depth - 8)).astype(np.uint8)
