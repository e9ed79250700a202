"""`ckmeans image` keeps a picture's size and transparency, and uses the colours that it prints."""

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def pixels():
    return np.random.default_rng(0).integers(0, 256, (30, 40, 4), np.uint8)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P"])
def test_colours_and_transparency(mode, pixels, answer):
    Image.fromarray(pixels).convert(mode).save("in.png")
    palette = answer("image", "in.png", "-k", 5)["palette"]
    before, after = (np.asarray(Image.open(name).convert("RGBA")) for name in ("in.png", "in-5-colours.png"))
    assert {"#" + color.tobytes().hex() for color in after[..., :3].reshape(-1, 3)} == set(palette)
    assert len(palette) == 5 and (after[..., 3] == before[..., 3]).all()


def test_hidden_colours_take_no_part(pixels, run):
    pixels[..., 3] = 0
    pixels[:3], pixels[3] = (255, 0, 0, 255), (0, 0, 255, 255)
    Image.fromarray(pixels).save("in.png")
    assert run("image", "in.png", "-k", 4, "-o", "out/small.png").out.split() == [
        "#ff0000",
        "75.0%",
        "#0000ff",
        "25.0%",
    ]


def test_photos_come_out_upright_and_deep_greys_are_scaled(pixels, answer):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(pixels[..., :3]).save("in.jpg", exif=exif)
    assert Image.open(answer("image", "in.jpg", "-k", 2, "-o", "out")["file"]).size == (30, 40)
    Image.fromarray(np.array([[0x4000, 0x4000, 0xC000]], np.uint16)).save("deep.png")
    assert answer("image", "deep.png", "-k", 2)["palette"] == ["#404040", "#c0c0c0"]


def test_refusals(pixels, refusal, save):
    Image.fromarray(pixels).save("in.png")
    assert "is the input" in refusal("image", "in.png", "-k", 2, "-o", "in.png")
    assert ".png" in refusal("image", "in.png", "-k", 2, "-o", "out.jpg")
    assert "cannot be read as a picture" in refusal("image", save("1,2\n"), "-k", 2)
