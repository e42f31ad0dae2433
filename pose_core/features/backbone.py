"""Features from a frozen vision transformer that was pretrained on outside images."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL import Image

from pose_core.arrays import RGB, Floats
from pose_core.errors import InputError
from pose_core.settings import FeatureSettings

PATCH = 7
"""Working pixels between two tokens. Token (i, j) is centred on (PATCH * j + 3, PATCH * i + 3)."""

_TILE = 56  # tokens a side: attention costs the square of their number, so large images are cut up
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # ImageNet's
_LAYERS = (-4, -1)  # whose tokens are joined


def check_backbone() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "the backbone needs PyTorch and transformers: "
            'run `pip install ".[deep]"` in the pose-core folder'
        )


def backbone_tokens(image: RGB, settings: FeatureSettings) -> Floats:
    """The network's description (rows, columns, features) of each patch of the image."""
    check_backbone()
    import torch

    network = _load(settings.backbone)
    side = network.config.patch_size
    height, width, _ = image.shape
    padded = np.pad(image, ((0, -height % PATCH), (0, -width % PATCH), (0, 0)), mode="edge")
    rows, columns = len(padded) // PATCH, padded.shape[1] // PATCH
    enlarged = Image.fromarray(padded).resize(
        (columns * side, rows * side), Image.Resampling.BICUBIC
    )
    pixels = torch.from_numpy((np.asarray(enlarged, np.float32) / 255 - _MEAN) / _STD)

    def encode(down: slice, across: slice) -> Floats:
        tile = pixels[
            down.start * side : down.stop * side, across.start * side : across.stop * side
        ]
        with torch.inference_mode():
            states = network(
                tile.permute(2, 0, 1)[None].to(network.device), output_hidden_states=True
            ).hidden_states
            tokens = torch.cat([network.layernorm(states[layer][0]) for layer in _LAYERS], dim=1)
        shape = down.stop - down.start, across.stop - across.start
        return tokens[-shape[0] * shape[1] :].reshape(*shape, -1).cpu().numpy()

    return np.vstack([np.hstack([encode(d, a) for a in _tiles(columns)]) for d in _tiles(rows)])


def _tiles(tokens: int) -> list[slice]:
    pieces = np.array_split(np.arange(tokens), -(-tokens // _TILE))
    return [slice(int(piece[0]), int(piece[-1]) + 1) for piece in pieces]


@cache
def _load(name: str) -> Any:
    """Once a process, on a GPU where there is one."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        network = transformers.AutoModel.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the backbone {name!r}: {str(error).splitlines()[0]} "
            "Without a network, set features.backbone to a folder that holds it."
        ) from None
    return network.to("cuda" if torch.cuda.is_available() else "cpu").eval()
