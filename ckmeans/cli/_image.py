"""`ckmeans image`: reduce a picture to a few colours."""

from __future__ import annotations

import sys
from argparse import Namespace

from .._image.files import read_picture, write_picture
from .._image.palette import quantize
from .._report.terminal import console
from .._support.progress import showing
from ._json import print_json
from ._outputs import check_outputs, writing


def run(options: Namespace) -> None:
    target = options.output
    if target.is_dir() or not target.suffix:
        target /= f"{options.file.stem}-{options.k}-colours.png"
    elif target.suffix.lower() != ".png":
        raise ValueError(f"{target} must end in .png, which keeps colours and transparency exactly")
    check_outputs(target.parent, [target.name], [options.file])
    with showing() as step:
        picture = read_picture(options.file)
        step("Clustering")
        palette, indices, shares = quantize(picture.pixels, options.k, options.seed)
        step("Writing")
        with writing(target.parent) as folder:
            write_picture(folder / target.name, palette, indices, picture)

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
