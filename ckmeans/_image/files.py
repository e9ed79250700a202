"""Read a picture as 8-bit RGBA, and write one of few colours as PNG."""

from __future__ import annotations

import io
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps
from PIL.PngImagePlugin import PngInfo

_COLOR_CHUNKS: tuple[str, ...] = ("gamma", "chromaticity", "srgb")
PNG_UNITS = 100_000  # PNG keeps gamma and chromaticities as whole multiples of one over this


@dataclass
class Picture:
    pixels: NDArray[np.uint8]  # RGBA, upright
    color_space: dict[str, Any]  # what says how the pixels look, under Pillow's names


def read_picture(path: Path) -> Picture:
    try:
        with Image.open(path) as source:
            if getattr(source, "is_animated", False) and source.format != "MPO":  # MPO: a photo with a preview
                raise ValueError(f"{path} has several frames; save the one you want as a picture of its own")
            if source.format == "PNG":
                _rescale_transparent_level(source.info, source.tile[0][3])
            image = ImageOps.exif_transpose(source)
            space = {key: image.info[key] for key in _COLOR_CHUNKS if key in image.info}
            if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys, not scale them
                image = _grey_in_8_bits(image, is_16_bit=";16" in image.mode or source.format in ("PNG", "PPM"))
            pixels = np.array(image.convert("RGBA"))
            profile = source.info.get("icc_profile")
            if profile and image.mode in ("L", "LA", "CMYK"):  # such a profile cannot describe an RGB palette
                pixels[..., :3] = _in_srgb(image, profile)
                space = {}
            elif profile and image.mode in ("RGB", "RGBA", "P"):
                space["icc_profile"] = profile
            return Picture(pixels, space)
    except (Image.DecompressionBombError, ImageCms.PyCMSError, SyntaxError, OSError) as error:
        raise ValueError(f"{path} cannot be read as a picture: {error}") from None


def write_picture(path: Path, palette: NDArray[np.uint8], indices: NDArray[np.int32], original: Picture) -> None:
    """Write the palette's colours at `indices`, with the transparency and colour space of the original."""
    alpha = original.pixels[..., 3]
    if alpha.min() < 255:
        image = Image.fromarray(np.dstack([palette[indices], alpha]))
    elif len(palette) > 256:
        image = Image.fromarray(palette[indices])
    else:
        image = Image.fromarray(indices.astype(np.uint8))
        image.putpalette(palette.tobytes())
    space = original.color_space
    chunks = PngInfo()
    chunks.add_text("Software", "ckmeans")  # by which the command knows what it may replace
    if "gamma" in space:
        chunks.add(b"gAMA", struct.pack(">I", round(space["gamma"] * PNG_UNITS)))
    if "chromaticity" in space:
        chunks.add(b"cHRM", b"".join(struct.pack(">I", round(x * PNG_UNITS)) for x in space["chromaticity"]))
    if "srgb" in space:
        chunks.add(b"sRGB", bytes([space["srgb"]]))
    image.save(path, "PNG", pnginfo=chunks, icc_profile=space.get("icc_profile"))


def _rescale_transparent_level(info: dict[Any, Any], stored_mode: Any) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves its transparent level at the depth of the file."""
    level = info.get("transparency")
    if level is not None and stored_mode == "RGB;16B":
        info["transparency"] = tuple(channel >> 8 for channel in level)
    elif level is not None and stored_mode in ("L;2", "L;4"):
        white = 2 ** int(stored_mode[-1]) - 1
        if level <= white:
            info["transparency"] = level * 255 // white


def _grey_in_8_bits(image: Image.Image, is_16_bit: bool) -> Image.Image:
    """Grey and alpha. White is 65,535 in 16 bits and 1 in floats; any other range is stretched."""
    levels = np.asarray(image, np.float64)
    shown = np.isfinite(levels) & (levels != image.info.get("transparency", np.nan))
    black = levels.min(where=shown, initial=np.inf)
    white = levels.max(where=shown, initial=-np.inf)
    if is_16_bit and image.mode != "F":
        grey = levels // 256
    elif image.mode == "F" and black >= 0 and white <= 1:
        grey = np.round(levels * 255)
    else:
        warnings.warn(
            f"the picture has no set range, so {black:g} is taken as black and {white:g} as white", stacklevel=1
        )
        grey = np.round((levels - black) / (white - black or 1) * 255)
    return Image.fromarray(np.dstack([np.where(shown, grey, 0), np.where(shown, 255, 0)]).astype(np.uint8))


def _in_srgb(image: Image.Image, profile: bytes) -> NDArray[np.uint8]:
    opaque = image.convert("L") if image.mode == "LA" else image
    srgb = ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(opaque, io.BytesIO(profile), srgb, outputMode="RGB"))
