"""`ckmeans image` keeps a picture's size and transparency, and uses the colours that it prints."""

import struct
import zlib
from pathlib import Path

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


@pytest.mark.parametrize(
    ("levels", "dtype", "warned"),
    [([0, 0.2, 1], np.float32, False), ([400, 1120, 4000], np.float32, True), ([-5e8, 0, 2e9], np.int32, True)],
)
def test_deep_greys_keep_their_differences(levels, dtype, warned, run):
    Image.fromarray(np.array([levels], dtype)).save("in.tif")
    assert ("taken as black" in run("image", "in.tif", "-k", 3, "-o", "out.png").err) == warned
    assert np.asarray(Image.open("out.png").convert("L")).tolist() == [[0, 51, 255]]


def test_a_float_picture_is_transparent_where_it_has_no_value(answer):
    Image.fromarray(np.array([[np.nan, 0.2]], np.float32)).save("in.tif")
    assert answer("image", "in.tif", "-k", 3, "-o", "out.png")["palette"] == ["#333333"]
    assert np.asarray(Image.open("out.png"))[0, :, 3].tolist() == [0, 255]


def write_png(depth, color_type, row, *chunks):
    """A PNG of two pixels, in forms that Pillow does not write."""
    header = struct.pack(">IIBBBBB", 2, 1, depth, color_type, 0, 0, 0)
    with Path("in.png").open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for kind, data in [(b"IHDR", header), *chunks, (b"IDAT", zlib.compress(b"\0" + row)), (b"IEND", b"")]:
            file.write(struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)))


@pytest.mark.parametrize(
    ("depth", "color_type", "row", "level"),
    [(16, 0, "4001 4002", "4001"), (16, 2, "400150016001 1000 2000 3000", "400150016001"), (4, 0, "5a", "0005")],
    ids=["16-bit grey", "16-bit colour", "4-bit grey"],
)
def test_a_transparent_level_stays_transparent(depth, color_type, row, level, answer):
    write_png(depth, color_type, bytes.fromhex(row), (b"tRNS", bytes.fromhex(level)))
    answer("image", "in.png", "-k", 2, "-o", "out.png")
    assert np.asarray(Image.open("out.png").convert("RGBA"))[0, :, 3].tolist() == [0, 255]


@pytest.mark.parametrize(("depth", "color_type", "row"), [(8, 2, "102030 405060"), (16, 0, "4000 c000")])
def test_the_colour_space_is_kept(depth, color_type, row, answer):
    primaries = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    write_png(depth, color_type, bytes.fromhex(row), (b"gAMA", struct.pack(">I", 55556)), (b"cHRM", primaries))
    answer("image", "in.png", "-k", 2, "-o", "out.png")
    before, after = (Image.open(name).info for name in ("in.png", "out.png"))
    assert (after["gamma"], after["chromaticity"]) == (before["gamma"], before["chromaticity"])


def test_a_grey_profile_is_applied(answer):
    """Under a linear profile, level 55 gives the light that sRGB calls 128."""
    d50 = struct.pack(">3I", 0xF6D6, 0x10000, 0xD32D)
    curve = b"curv" + struct.pack(">IIHH", 0, 1, 0x100, 0)
    header = struct.pack(">I4xI12s12x4s28x12s48x", 160, 0x2100000, b"mntrGRAYXYZ ", b"acsp", d50)
    profile = header + struct.pack(">I4sII", 1, b"kTRC", 144, len(curve)) + curve
    Image.new("L", (2, 2), 55).save("in.png", icc_profile=profile)
    assert answer("image", "in.png", "-k", 1)["palette"] == ["#808080"]
