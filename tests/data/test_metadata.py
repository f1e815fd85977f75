import pytest
from PIL import ExifTags, Image

from auditor.errors import InputError
from auditor.runtime.cache import Cache

FACTS = ["image size", "file format", "camera"]
Tag = ExifTags.Base


@pytest.fixture
def pictures(picture):
    for name in "abcde":
        picture(f"{name}.png")


def columns(dataset):
    return {name: cells for name, cells in dataset.metadata.items() if name not in FACTS}


@pytest.mark.usefixtures("pictures")
def test_every_other_column_follows_its_image(write, load):
    write(
        "t.csv",
        "path,label,View,age,sex\ngone.png,cat,LL,1,0\na.png,cat,AP,20,0\n"
        "b.png,dog,n/a,70,1\nc.png,dog,AP,,1\n",
    )
    write("train.csv", "path,label,view,age\nd.png,cat,ap,55\ne.png,dog,PA,5\n")
    write("more.csv", "path,label,site\nc.png,dog,York\na.png,cat,Bath\nd.png,cat,Hull\n")
    data = load(
        "audit: t.csv, train: train.csv, join: [more.csv], attributes: [age], "
        "ranges: {age: [50]}, values: {sex: {0: F, 1: M}}"
    )
    assert columns(data.audit) == {
        "age": ["under 50", "50 and over", None],
        "View": ["AP", None, "AP"],
        "sex": ["F", "M", "M"],
        "site": ["Bath", None, "York"],
    }
    assert columns(data.train) == {
        "age": ["50 and over", "under 50"],
        "View": ["AP", "PA"],
        "site": ["Hull", None],
    }
    assert data.audit.take([2, 0]).metadata["site"] == ["York", "Bath"]
    # Any other warning would quote cells, and the record keeps warnings.
    assert ["more.csv gives no values" in warning for warning in data.warnings] == [True, True]


@pytest.mark.usefixtures("pictures")
def test_other_columns_are_no_part_of_the_digest_and_their_slips_stop_nothing(write, load):
    write("plain.csv", "path,label\na.png,cat\nb.png,dog\n")
    write("t.csv", "path,label,note,Note\na.png,cat,p,q\nb.png,dog,r,s\n")
    write("boxes.csv", "path,box\na.png,1\na.png,2\nb.png,3\nb.png,3\n")
    data = load("audit: t.csv, join: [boxes.csv]")
    assert columns(data.audit) == {"note": ["p", "r"], "Note (2)": ["q", "s"], "box": [None, "3"]}
    assert data.summary.digest == load("audit: plain.csv").summary.digest


def test_each_file_says_how_it_was_made_but_not_by_whom(tmp_path, picture, load):
    exif = Image.Exif()
    exif.update({Tag.Make: "NIKON CORPORATION", Tag.Model: "NIKON D90\0", Tag.Orientation: 6})
    exif.update({Tag.Artist: "A. Nonymous", Tag.DateTime: "2020:01:02 03:04:05"})
    exif.get_ifd(ExifTags.IFD.Exif)[Tag.BodySerialNumber] = "4711"
    picture("set/dog/d.png", format="WEBP")
    (cats := tmp_path / "set/cat").mkdir()
    Image.new("RGB", (1200, 600), "red").save(cats / "a.jpg", exif=exif)
    scanner = {Tag.Make: "Hamamatsu", Tag.Model: "C9600 S/N 4711", Tag.Orientation: 6}
    Image.new("L", (30, 20), 9).save(cats / "b.tif", tiffinfo=scanner)
    Image.new("I;16", (5, 7), 60_000).save(cats / "c.png")
    for _ in ("decoded", "from the cache"):
        assert load("audit: set", cache=Cache()).audit.metadata == {
            "image size": ["1200 x 600", "30 x 20", "5 x 7", "8 x 8"],
            "file format": ["JPEG", "TIFF", "PNG", "WEBP"],
            "camera": ["NIKON D90", "Hamamatsu C9600", "not stated", "not stated"],
        }


@pytest.mark.usefixtures("pictures")
def test_a_column_keeps_its_name_beside_the_tag(write, load):
    write("t.csv", "path,label,Camera\na.png,cat,left\nb.png,dog,right\n")
    metadata = load("audit: t.csv").audit.metadata
    assert metadata["Camera"] == ["left", "right"]
    assert metadata["camera in the file"] == ["not stated"] * 2


@pytest.mark.usefixtures("pictures")
def test_an_ignored_name_must_be_a_column_or_a_tag(write, load):
    write("t.csv", "path,label,scanner\na.png,cat,x\nb.png,dog,y\n")
    assert load("audit: t.csv, ignore: [Scanner, image_size, path]").summary.ignore
    with pytest.raises(InputError, match=r"audit.yaml.*'scaner'. Did you mean 'scanner'\?"):
        load("audit: t.csv, ignore: [scaner]")
