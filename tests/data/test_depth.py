"""Pictures of more than 8 bits, and the two readings of a picture."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from auditor.data.images.files import Reading, holding_image, open_image
from auditor.errors import InputError
from auditor.spec.schema import Window

RAMP = np.arange(256).reshape(16, 16)
TWELVE = (RAMP / 255 * 4095).round().astype(np.uint16)


@pytest.fixture
def put(tmp_path):
    def put(name, values, **options):
        path = tmp_path / "data" / "cat" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".tif"):
            tifffile.imwrite(path, values, **options)
        elif values.ndim == 3:
            path.write_bytes(colour_png(values))
        else:
            Image.fromarray(values).save(path, **options)
        return path

    return put


def colour_png(values):
    def chunk(kind, content):
        body = kind + content
        return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))

    lines = b"".join(b"\0" + line.astype(">u2").tobytes() for line in values)
    head = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2, 0, 0, 0)
    parts = chunk(b"IHDR", head), chunk(b"IDAT", zlib.compress(lines)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def significant(bits):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"sBIT", bytes([bits]))
    return {"pnginfo": chunks}


def grey(data):
    return np.asarray(open_image(data.audit.paths[0], data.audit.reading))[..., 0]


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("a.png", TWELVE, {}),
        ("a.png", np.dstack([TWELVE] * 3), {}),
        ("a.tif", TWELVE, {}),
        ("a.tif", np.dstack([TWELVE] * 3), {"photometric": "rgb"}),
        ("a.tif", np.dstack([TWELVE] * 3), {"photometric": "rgb", "compression": "zlib"}),
        ("a.tif", TWELVE.astype(np.float32), {}),
        ("a.pgm", TWELVE, {}),
    ],
)
def test_a_sliver_of_the_range_is_refused_until_the_bits_are_given(
    put, load, name, values, options
):
    put(name, values, **options)
    with pytest.raises(InputError, match=rf"{name} uses a sliver.*data.bits: 12"):
        load("audit: data")
    assert (grey(load("audit: data, bits: 12")) == RAMP).all()
    assert grey(load("audit: data, bits: 16")).max() == 16


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("a.png", TWELVE, significant(12)),
        ("a.png", (RAMP * 257).astype(np.uint16), significant(12)),
        ("a.tif", TWELVE, {"extratags": [(281, "H", 1, 4095, True)]}),
        ("a.tif", ((255 - RAMP) * 257).astype(np.uint16), {"photometric": "miniswhite"}),
    ],
)
def test_tags_that_say_what_values_mean_are_followed(put, load, name, values, options):
    put(name, values, **options)
    assert (grey(load("audit: data")) == RAMP).all()


def test_a_pgm_states_its_own_white(write, load):
    write("data/cat/a.pgm", b"P5 16 16 4095\n" + TWELVE.astype(">u2").tobytes())
    for keys in ("", ", bits: 12"):
        assert (grey(load(f"audit: data{keys}")) == RAMP).all()


def test_one_dark_frame_among_bright_ones_is_read_as_dark(put, load):
    put("a.png", TWELVE)
    put("b.png", (RAMP * 257).astype(np.uint16))
    assert grey(load("audit: data")).max() == 16
    with pytest.raises(InputError, match=r"b.png has values outside data.bits"):
        load("audit: data, bits: 12")


def test_values_with_no_usual_white_need_a_window(put, load):
    put("a.tif", (RAMP * 4 - 500).astype(np.int16))
    with pytest.raises(InputError, match=r"outside every usual range.*data.window"):
        load("audit: data")
    assert (grey(load("audit: data, window: {low: -500, high: 520}")) == RAMP).all()
    with pytest.raises(InputError, match="either `low` and `high`, or `center` and `width`"):
        load("audit: data, window: {low: 0, width: 400}")


def test_a_centre_and_a_width_mean_what_they_do_in_dicom():
    # The first example of PS3.3 C.11.2.1.2.1: 0 is black, and 4095 white.
    assert Window(center=2048, width=4096).ends == (0, 4095)


def test_the_stored_reading_is_what_training_code_gets(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = np.random.default_rng(0).integers(0, 256, (8, 12, 4), np.uint8)
    colours = Image.fromarray(pixels[..., :3])
    Image.fromarray(pixels).save(tmp_path / "clear.png")
    colours.save(tmp_path / "turned.jpg", exif=exif)
    colours.convert("RGBA").save(tmp_path / "opaque.png")
    for name, differs in (("clear.png", True), ("turned.jpg", True), ("opaque.png", False)):
        stored = open_image(tmp_path / name, Reading(stored=True))
        with Image.open(tmp_path / name) as file:
            assert stored.tobytes() == file.convert("RGB").tobytes()
        with holding_image(tmp_path / name, Reading()) as viewed:
            assert viewed.two_readings == (viewed.image.tobytes() != stored.tobytes()) == differs
