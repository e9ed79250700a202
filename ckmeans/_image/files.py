"""Read a picture as 8-bit RGBA, and write one of few colours as PNG."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps


def read_picture(path: Path) -> tuple[NDArray[np.uint8], bytes | None]:
    """The picture's RGBA pixels, upright, and its colour profile if that still applies to them."""
    try:
        with Image.open(path) as source:
            if getattr(source, "is_animated", False) and source.format != "MPO":  # MPO: a photo with a preview
                raise ValueError(f"{path} has several frames; save the one you want as a picture of its own")
            picture = ImageOps.exif_transpose(source)
            if picture.mode.startswith("I"):  # Pillow would clip 16-bit greys, not scale them
                picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
            profile = source.info.get("icc_profile") if source.mode in ("RGB", "RGBA", "P") else None
            return np.asarray(picture.convert("RGBA")), profile
    except (Image.DecompressionBombError, SyntaxError, OSError) as error:
        raise ValueError(f"{path} cannot be read as a picture: {error}") from None


def write_picture(
    path: Path, palette: NDArray[np.uint8], indices: NDArray[np.int32], alpha: NDArray[np.uint8], profile: bytes | None
) -> None:
    if alpha.min() < 255:
        picture = Image.fromarray(np.dstack([palette[indices], alpha]))
    elif len(palette) > 256:
        picture = Image.fromarray(palette[indices])
    else:
        picture = Image.fromarray(indices.astype(np.uint8))
        picture.putpalette(palette.tobytes())
    picture.save(path, "PNG", icc_profile=profile)
