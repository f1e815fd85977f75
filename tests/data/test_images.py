import pickle
import struct
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from auditor.data.images.files import list_images, open_image
from auditor.errors import InputError

RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


@pytest.fixture
def shown(tmp_path):
    def shown(image, name, **options):
        image.save(tmp_path / name, **options)
        opened = open_image(tmp_path / name)
        assert opened.mode == "RGB"
        return np.asarray(opened).astype(int)

    return shown


@pytest.mark.parametrize(
    ("pixels", "name"),
    [
        (RAMP, "grey.png"),
        (RAMP.astype(np.uint16) * 257, "deep.png"),
        (RAMP.astype(np.uint16) * 257, "deep.tif"),
        (RAMP.astype(np.uint16) * 257, "deep.pgm"),
        (RAMP.astype(np.int32), "whole.tif"),
        (RAMP.astype(np.float32) / 255, "float.tif"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_grey_of_any_depth_equals_its_rgb_copy(shown, pixels, name):
    assert (shown(Image.fromarray(pixels), name) == RAMP[..., None]).all()


def test_a_red_cmyk_jpeg_is_red(shown):
    pixels = shown(Image.new("RGB", (16, 16), "red").convert("CMYK"), "red.jpg")
    assert np.abs(pixels - (255, 0, 0)).max() <= 2


def test_transparency_is_laid_over_white(shown):
    image = Image.new("RGBA", (4, 2), (0, 0, 255, 255))
    image.paste((0, 255, 0, 0), (0, 0, 2, 2))
    image.putpixel((3, 1), (0, 0, 0, 128))
    pixels = shown(image, "half.png")
    assert (pixels[:, :2] == 255).all()
    assert pixels[0, 2].tolist() == [0, 0, 255]
    assert pixels[1, 3].tolist() == [127, 127, 127]


@pytest.mark.parametrize(("mode", "name"), [("P", "a.gif"), ("P", "a.png"), ("L", "a.png")])
def test_a_transparent_colour_is_white(shown, mode, name):
    image = Image.new(mode, (2, 2), 0)
    assert (shown(image, name, transparency=0) == 255).all()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_photos_are_turned_upright(shown, tmp_path, orientation, name):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = shown(Image.fromarray(RAMP[:8]).convert("RGB"), name, exif=exif)
    assert pixels.shape[:2] == ((16, 8) if orientation > 4 else (8, 16))
    with Image.open(tmp_path / name) as saved:
        assert (pixels == np.asarray(ImageOps.exif_transpose(saved))).all()


def test_a_colour_profile_is_applied_and_a_damaged_one_ignored(shown):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    red = Image.new("RGB", (2, 2), "red")
    assert np.abs(shown(red, "a.png", icc_profile=swapped) - (0, 0, 255)).max() <= 2
    assert (shown(red, "b.png", icc_profile=b"nonsense") == (255, 0, 0)).all()


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "AVIF", "BMP", "HEIF"])
def test_the_content_tells_the_format(shown, kind):
    pytest.importorskip("pillow_heif").register_heif_opener()
    pixels = shown(Image.new("RGB", (16, 16), "red"), "a.jpg", format=kind)
    assert np.abs(pixels - (255, 0, 0)).max() <= 4


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(picture, write, side):
    content = picture("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path = write(
        "a.png", content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    with pytest.raises(InputError, match="120 million pixels") as caught:
        open_image(path)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_list_images(picture, write, tmp_path):
    images = [picture("a.png"), picture("b/no-suffix", format="PNG")]
    picture(".hidden/c.png")
    write("notes.txt", "notes")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert list_images(tmp_path) == images
    with pytest.raises(InputError, match="holds no image"):
        list_images(write("none/notes.txt", "notes").parent)


@pytest.mark.filterwarnings("ignore")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["png", "jpg", "webp", "gif"]), st.integers(0, 300), st.binary(max_size=4))
def test_a_damaged_file_gives_pixels_or_an_input_error(picture, write, suffix, start, junk):
    content = picture(f"a.{suffix}").read_bytes()
    path = write("b", content[:start] + junk + content[start + 2 :])
    try:
        outcome = open_image(path).mode
    except InputError as error:
        outcome = str(error)
    assert outcome == "RGB" or str(path) in outcome
