"""`ckmeans image`: reduce a picture to a few colours."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from .. import KMeans
from .._support.files import staging
from .._table.write import check_outputs
from ._terminal import console, print_json, progress


def run(options: Namespace) -> None:
    target = options.output
    if target.is_dir() or not target.suffix:
        target /= f"{options.file.stem}-{options.k}-colours.png"
    elif target.suffix.lower() != ".png":
        raise ValueError(f"{target} must end in .png, which keeps colours and transparency exactly")
    check_outputs(target.parent, [target.name], [options.file])
    with progress() as step:
        pixels, profile = _read(options.file)
        step("Clustering")
        palette, indices, shares = _reduce(pixels, options.k, options.seed)
        step("Writing")
        alpha = pixels[..., 3]
        if alpha.min() < 255:
            picture = Image.fromarray(np.dstack([palette[indices], alpha]))
        elif len(palette) > 256:
            picture = Image.fromarray(palette[indices])
        else:
            picture = Image.fromarray(indices.astype(np.uint8))
            picture.putpalette(palette.tobytes())
        with staging(target.parent, create=True) as folder:
            picture.save(folder / target.name, "PNG", icc_profile=profile)

    colors = ["#" + color.tobytes().hex() for color in palette]
    if options.json:
        print_json({"k": len(colors), "palette": colors, "shares": shares.tolist(), "file": str(target)})
        return
    out = console()
    for color, share in zip(colors, shares, strict=True):
        if sys.stdout.isatty():
            out.print("    ", style=f"on {color}", end=" ")
        print(f"{color} {share:6.1%}")
    print(f"Wrote {target}", file=sys.stderr)


def _read(path: Path) -> tuple[NDArray[np.uint8], bytes | None]:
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


def _reduce(
    pixels: NDArray[np.uint8], k: int, seed: int
) -> tuple[NDArray[np.uint8], NDArray[np.int32], NDArray[np.float64]]:
    """The palette, most used first; each pixel's place in it; and each colour's share of what can be seen."""
    codes = pixels.view("<u4")[..., 0] & 0xFFFFFF
    # Each distinct colour is clustered once, weighted by its pixels' opacity: hidden colours take no part.
    weights = np.bincount(codes.ravel(), pixels[..., 3].ravel())
    visible = np.flatnonzero(weights)
    if not len(visible):
        raise ValueError("the picture is wholly transparent")
    colors = visible.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3].astype(np.float32)
    model = KMeans(min(k, len(colors)), random_state=seed).fit(colors, sample_weight=weights[visible])
    palette, merged = np.unique(model.cluster_centers_.round().astype(np.uint8), axis=0, return_inverse=True)
    labels = merged.ravel()[model.labels_]
    shares = np.bincount(labels, weights[visible], len(palette)) / weights.sum()
    order = np.argsort(-shares, kind="stable")
    lookup = np.zeros(len(weights), np.int32)
    lookup[visible] = np.argsort(order)[labels]
    return palette[order], lookup[codes], shares[order]
