import os
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import write_images

import acclimate
from acclimate.data.images import UnreadableImage, decode
from acclimate.data.read import read_domain, true_labels

pillow_heif.register_heif_opener()
ramp = np.linspace(20, 235, 64)
PIXELS = np.stack(np.broadcast_arrays(ramp, ramp[:48, None], ramp[::-1]), axis=2).astype(np.uint8)
CLEAN, GREY = Image.fromarray(PIXELS), PIXELS[..., 0]
FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "HEIF", "AVIF"]


def distance(path, expected):
    expected = expected if expected.ndim == 3 else expected[..., None]
    return np.abs(np.asarray(decode(path)).astype(float) - expected).mean()


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("name", ["a.JPG", "a", "a.dat"])
def test_every_format_under_any_name(tmp_path, kind, name):
    CLEAN.save(tmp_path / name, kind)
    if (kind, name) != ("TIFF", "a.dat"):  # which may be a camera's raw file
        assert read_domain(tmp_path).ids == [name]
    assert distance(tmp_path / name, PIXELS) < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
def test_rotation_is_applied_once(tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    CLEAN.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a", kind, exif=exif.tobytes())
    assert distance(tmp_path / "a", PIXELS) < 4


@pytest.mark.parametrize("mode, kind", [("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGBA", "PNG")])
def test_colour_modes(tmp_path, mode, kind):
    (CLEAN.quantize() if mode == "P" else CLEAN.convert(mode)).save(tmp_path / "a", kind)
    assert distance(tmp_path / "a", PIXELS) < 4


@pytest.mark.parametrize("mode, kind", [("LA", "PNG"), ("RGBA", "WEBP"), ("RGBA", "TIFF"), ("RGBA", "GIF")])
def test_transparency_is_white(tmp_path, mode, kind):
    Image.new(mode, (4, 4)).save(tmp_path / "a", kind)
    assert np.asarray(decode(tmp_path / "a")).min() == 255


@pytest.mark.parametrize("pixels", [GREY, PIXELS], ids=["grey", "colour"])
@pytest.mark.parametrize("dtype, white", [("<u2", 65535), (">u2", 65535), ("f4", 1), ("f8", 255), ("f4", 65535)])
def test_deep_tiffs_are_scaled(tmp_path, pixels, dtype, white):
    tifffile.imwrite(
        tmp_path / "a.tif", (pixels * (white / 255)).astype(dtype), photometric=2 if pixels.ndim > 2 else 1
    )
    assert distance(tmp_path / "a.tif", pixels) < 1


def test_twelve_bits_in_sixteen_are_not_black_and_a_float_may_overshoot(tmp_path):
    Image.fromarray(GREY.astype(np.uint16) * 16).save(tmp_path / "a.png")
    assert distance(tmp_path / "a.png", GREY) < 1
    sharpened = GREY / np.float32(255)
    sharpened[0, :2] = -0.02, 1.03
    assert distance(sharpened, GREY) < 1


def test_very_thin_and_very_large_images(tmp_path, recwarn):
    for name, size in {"thin": (1, 9000), "wide": (9000, 1), "large": (16320, 12240)}.items():
        Image.new("L", size, 200).save(tmp_path / f"{name}.jpg")
        assert decode(tmp_path / f"{name}.jpg", 224).resize((1, 1)).getpixel((0, 0)) == (200, 200, 200)
    assert not recwarn and Image.MAX_IMAGE_PIXELS < 16320 * 12240


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    whole = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 20000, 20000) + whole[24:29]
    (tmp_path / "a.png").write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    with pytest.raises(UnreadableImage, match="20000 x 20000 pixels, and the limit is"):
        decode(tmp_path / "a.png")


def test_postscript_and_pipes_are_not_opened(tmp_path):
    CLEAN.save(tmp_path / "a.jpg", "EPS")
    os.mkfifo(tmp_path / "b.jpg")
    for name, reason in (("a.jpg", "not an image"), ("b.jpg", "not a file")):
        with pytest.raises(UnreadableImage, match=reason):
            decode(tmp_path / name)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(FORMATS), st.floats(0, 0.99), st.sampled_from([b"", b"\0", b"\xff"]))
def test_a_damaged_image_gives_a_picture_or_a_reason(tmp_path_factory, kind, where, byte):
    CLEAN.save(path := tmp_path_factory.mktemp("image") / "a", kind)
    whole = path.read_bytes()
    at = int(where * len(whole))
    path.write_bytes(whole[:at] + (byte and byte + whole[at + 1 :]))
    try:
        assert decode(path, 32).mode == "RGB"
    except UnreadableImage as reason:
        assert str(reason) and str(path) not in str(reason)


@pytest.mark.parametrize(
    "layout, labels",
    [
        ("train/cat test/dog extra/cat", "cat dog cat"),
        ("train/cat train/dog mine/cat mine/dog", "cat dog cat dog"),
        ("train/cat train/dog new", "- cat dog"),
        ("train/cat train/dog dev/cat test1", "cat - cat dog"),
        ("train/cat/images train/dog/images val/images", "cat dog -"),
        ("seg_train/seg_train/cat seg_train/seg_train/dog seg_pred/seg_pred", "- cat dog"),
        ("valid invalid", "invalid valid"),
        ("valid/a valid/b invalid/a invalid/b", "invalid invalid valid valid"),
        ("control other test", "control other test"),
        ("train/valid train/invalid test/valid", "valid invalid valid"),
        ("bus car train/day train/night", "bus car train train"),
        ("Train_Set/cat val2017/dog", "cat dog"),
        ("cat dog test/cat", "cat dog cat"),
        ("cat dog train/dog", "cat dog dog"),
        ("train/cat train/dog test", "- cat dog"),
        ("bus train", "bus train"),
        ("train/bus train/train test/bus", "bus bus train"),
        ("set/train/images/cat/old set/train/images/dog", "cat dog"),
        ("train/Cat train/dog test/Cat val/cat", "Cat Cat dog Cat"),
    ],
)
def test_splits_and_wrappers_are_not_classes(tmp_path, layout, labels):
    for folder in layout.split():
        (tmp_path / folder).mkdir(parents=True)
        CLEAN.save(tmp_path / folder / "a b.png")
    assert [label or "-" for label in read_domain(tmp_path).labels] == labels.split()


def test_a_targets_split_is_not_the_vehicle(tmp_path):
    write_images(tmp_path, 0, {"train": (1, 2, 3), "test": (1, 2, 3)}, count=1)
    assert true_labels(read_domain(tmp_path), {"bus", "train"}) == ["", ""]


def test_outputs_inside_the_target_are_not_read_back(folders, cli):
    source, target = folders
    first = acclimate.adapt(source, target, backbone="pixels", out=target / "run")
    assert cli("match", target / "run/model.acclimate", target, source, "--out", target / "red/m.csv").code == 0
    assert cli("embed", target, "--backbone", "pixels", "--out", target / "f.npz").code == 0
    again = acclimate.adapt(source, target, backbone="pixels", out=target)
    assert again.predictions.equals(first.predictions) and read_domain(target).notes == []


def test_many_unreadable_images_stop_a_run(folders):
    write_images(folders[1] / "more", 3)
    for number in range(13):
        (folders[1] / f"{number}.jpg").write_text("text")
    with pytest.raises(acclimate.InputError, match="13 of the 49 images"):
        acclimate.adapt(*folders, backbone="pixels")
