"""Pictures and TIFF files give the values that their own programs show."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from napari_transduction._cli import main
from napari_transduction._files import formats
from napari_transduction._files.case import open_auxiliary, open_case
from napari_transduction._files.stored import ReadOptions

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(1, 60_000, (20, 24, 4), np.uint16)
SEEDS = np.zeros((20, 24), np.uint8)
SEEDS[3, 2:9], SEEDS[15, 12:20] = 1, 2


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("i.tif", NOISE[..., 0])
    tifffile.imwrite("s.tif", SEEDS)


def run(line):
    return main(["segment", *line.split()])


def image(name, seeds="s.tif", **choices):
    return open_case(Path(name), Path(seeds), ReadOptions(**choices)).image.pixels[()]


def beside(name, **options):
    return open_auxiliary(Path(name), open_case(Path("i.tif"), Path("s.tif"), ReadOptions()), **options).pixels[()]


def save_indexed(name, indices, palette, **options):
    picture = Image.fromarray(np.uint8(indices))
    picture.putpalette(np.ravel(palette).tolist())
    picture.save(name, **options)


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def save_deep_png(name, pixels, kind, content):
    data = bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    Path(name).write_bytes(data[:33] + chunk(kind, content) + data[33:])


def test_a_transparent_grey_at_four_bits():
    values = np.where(SEEDS, SEEDS, 15).astype(np.uint8)
    rows = np.insert(16 * values[:, ::2] + values[:, 1::2], 0, 0, axis=1)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 24, 20, 4, 0, 0, 0, 0),
        b"tRNS": struct.pack(">H", 15),
        b"IDAT": zlib.compress(rows.tobytes()),
        b"IEND": b"",
    }
    Path("s.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks, chunks.values())))
    np.testing.assert_array_equal(beside("s.png"), 17 * SEEDS)


def test_a_transparent_grey_or_colour_is_unpainted():
    ground = np.where(SEEDS, SEEDS, 255).astype(np.uint8)
    Image.fromarray(ground).save("grey.png", transparency=255)
    Image.fromarray(ground).convert("RGB").save("colour.png", transparency=(255, 255, 255))
    save_deep_png("deep.png", np.where(SEEDS, SEEDS, np.uint16(999)), b"tRNS", struct.pack(">H", 999))
    for name in ("grey.png", "colour.png", "deep.png"):
        np.testing.assert_array_equal(beside(name), SEEDS)


@pytest.mark.parametrize("transparency", [2, b"\xff\xfe\x00"])
def test_a_transparent_index_is_unpainted_and_index_0_keeps_its_colour(transparency):
    palette = [(200, 0, 0), (0, 0, 200), (255, 255, 255)]
    save_indexed("s.png", np.array([2, 1, 0])[SEEDS], palette, transparency=transparency)
    np.testing.assert_array_equal(beside("s.png"), SEEDS)
    assert run("i.tif s.png -o o.png") == 0
    with Image.open("o.png") as output:
        assert output.convert("RGB").getpixel((15, 15)) == palette[0]


@pytest.mark.parametrize("name", ["m.png", "m.tif"])
def test_a_grey_palette_in_any_order_gives_its_values(name):
    save_indexed(name, SEEDS == 0, [(255, 255, 255), (0, 0, 0)])
    np.testing.assert_array_equal(beside(name), 255 * (SEEDS > 0))
    # ImageJ shows a mask's 255 as black.
    save_indexed(name, 255 * (SEEDS > 0), np.arange(256)[::-1].repeat(3))
    np.testing.assert_array_equal(beside(name), 255 * (SEEDS > 0))


def test_a_palette_picture_is_reckoned_at_its_colours():
    save_indexed("p.png", np.zeros((1000, 1000)), [(9, 0, 0)])
    with pytest.raises(ValueError, match="Raise `memory`"):
        formats.read(Path("p.png"), ReadOptions(budget=9e6))


@pytest.mark.parametrize("tag", range(2, 9))
def test_orientation_tags(tag):
    exif = Image.Exif()
    exif[274] = tag
    plain = Image.fromarray(NOISE[..., 0])
    plain.getexif()[274] = tag
    upright = np.asarray(ImageOps.exif_transpose(plain))
    tifffile.imwrite("upright.tif", np.zeros_like(upright))
    tifffile.imwrite("t.tif", NOISE[..., :3], extratags=[(274, "H", 1, tag, True)], metadata=None)
    save_deep_png("t.png", NOISE[..., :3], b"eXIf", exif.tobytes()[6:])
    for name in ("t.tif", "t.png"):
        with pytest.raises(ValueError, match="`exif="):
            image(name)
        np.testing.assert_array_equal(image(name, exif="ignore")[0], NOISE[..., 0])
        np.testing.assert_array_equal(image(name, "upright.tif", exif="apply")[0], upright)


def test_imagej_calibration_gives_the_values():
    signed = (NOISE[..., 0] // 30).astype(np.int16) - 1000
    shifted = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    for name, values in (("ct.tif", signed), ("marks.tif", SEEDS)):
        tifffile.imwrite(name, (values.astype(int) + 32768).astype(np.uint16), imagej=True, metadata=shifted)
    np.testing.assert_array_equal(image("ct.tif"), signed, strict=True)
    np.testing.assert_array_equal(beside("marks.tif"), SEEDS)
    tifffile.imwrite("pet.tif", NOISE[..., 0], imagej=True, metadata={"cf": 0, "c0": 3.0, "c1": 0.5})
    np.testing.assert_array_equal(image("pet.tif"), 3 + 0.5 * NOISE[..., 0])


@pytest.mark.parametrize("metadata", [{}, None])
def test_16_bit_opacity_is_no_channel(metadata):
    pixels = NOISE.copy()
    pixels[..., 3] = 2000 * np.arange(24)
    tifffile.imwrite("a.tif", pixels, photometric="rgb", extrasamples=["unassalpha"], metadata=metadata)
    np.testing.assert_array_equal(image("a.tif"), NOISE[..., :3].transpose(2, 0, 1))


@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize(("classes", "dtype", "full"), [(2, "f4", 1), (4, "f4", 1), (2, "u1", 255)])
def test_probabilities_whose_last_class_is_tagged_as_opacity(tile, classes, dtype, full):
    scores = (full * (0.6 * np.eye(classes)[SEEDS % classes] + 0.4 / classes)).astype(dtype)
    kind = "rgb" if classes == 4 else "minisblack"
    tifffile.imwrite("p.tif", scores, photometric=kind, extrasamples=["unassalpha"], metadata=None, tile=tile)
    np.testing.assert_array_equal(beside("p.tif", scores=True), scores.transpose(2, 0, 1))


def test_a_grey_prior_with_true_opacity_is_one_plane():
    Image.fromarray(100 * SEEDS).convert("LA").save("p.tif")
    np.testing.assert_array_equal(beside("p.tif", scores=True), 100 * SEEDS)


@pytest.mark.parametrize("flags", ["", "--block 16"])
def test_a_window_that_misses_every_pixel(capsys, flags):
    assert run(f"i.tif s.tif -o o.tif --window -160 0 {flags}") == 1
    assert "within the window" in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "expected"), [("", [1, 2]), ("--block 16", [1, 2]), ("--background 1", [2, 3])])
def test_markers_of_one_value_are_numbered(flags, expected):
    markers = 255 * np.uint8(SEEDS > 0)
    markers[4, 9] = 255  # touches the first by a corner
    tifffile.imwrite("m.tif", markers)
    assert run(f"i.tif m.tif -o o.tif --target objects {flags}") == 0
    assert tifffile.imread("o.tif")[[3, 15, 4], [5, 15, 9]].tolist() == [*expected, expected[0]]


def test_a_volume_of_one_slice_keeps_its_shape():
    tifffile.imwrite("i.tif", NOISE[None, ..., 0])
    tifffile.imwrite("s.tif", SEEDS[None])
    assert run("i.tif s.tif -o o.tif --probabilities p.tif") == 0
    assert (tifffile.imread("o.tif").shape, tifffile.imread("p.tif").shape) == ((1, 20, 24), (2, 1, 20, 24))
