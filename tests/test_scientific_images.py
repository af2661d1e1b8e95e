"""Deep pixels, many bands, DICOM, and files with odd wrapping."""

import io
import struct
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

import acclimate
from acclimate.data.images import UnreadableImage, decode
from acclimate.data.read import read_domain


def blocks(seed, bands=3):
    """A 32 x 32 picture of 16 squares, which include a dark one and a bright one."""
    squares = np.random.default_rng(seed).integers(10, 246, (4, 4, bands))
    squares[0, 0], squares[3, 3] = 10, 245
    return squares.repeat(8, 0).repeat(8, 1).astype(np.uint8)


PICTURE, GREY = blocks(0), blocks(0, 1)[..., 0]
SCALES = [
    *(("u2", 0, 2**bits - 1) for bits in (8, 10, 12, 14, 16)),
    *((kind, np.iinfo(kind).min, np.iinfo(kind).max) for kind in ("u1", "i1", "i2", "i4", "u4")),
    *((kind, 0, white) for kind in ("f4", "f8") for white in (1, 255, 65535)),
    (">u2", 0, 65535),
    ("f2", 0, 1),
    ("f4", -1, 1),
    ("i4", 0, 4095),
]


def on_scale(picture, kind, black, white):
    values = black + picture / 255 * (float(white) - black)
    return (values if "f" in kind else np.rint(values)).astype(kind)


def tiff(values, **options):
    tifffile.imwrite(buffer := io.BytesIO(), values, **options)
    return buffer.getvalue()


def layouts(values):
    """Every way to hand over one picture."""
    is_colour = values.ndim == 3
    meaning, first = "rgb" if is_colour else "minisblack", np.moveaxis(values, 2, 0) if is_colour else values[None]
    forms = [values[None], [values], [first], tiff(values, photometric=meaning, bigtiff=True, tile=(16, 16))]
    forms += [tiff(values, photometric=meaning, compression=name) for name in ("lzw", "zstd", "packbits")]
    forms += [tiff(values[::-1, ::-1], photometric=meaning, extratags=[(274, "H", 1, 3, False)])]
    if is_colour:
        wider = np.dstack([values, values[..., 0]])
        forms += [first, tiff(first, photometric="rgb", planarconfig="separate")]
        forms += [tiff(first, photometric="minisblack", metadata={"axes": "CYX"})]
        forms += [tiff(wider, photometric="rgb", extrasamples=["unspecified"])]
        forms += [tiff(wider, photometric="minisblack", planarconfig="contig")]
    if values.dtype.str in ("|u1", "<u2"):
        forms += [imagecodecs.png_encode(values), imagecodecs.jpeg2k_encode(values, level=0)]
    return forms


def seen(items, **options):
    return np.rint(acclimate.embed(items, backbone="pixels", **options).X.reshape(-1, 32, 32, 3) * 255)


@settings(max_examples=60)
@given(st.integers(0, 1000), st.sampled_from(SCALES), st.booleans())
def test_every_type_and_layout_of_a_picture_gives_the_same_vector(seed, scale, is_colour):
    picture = blocks(seed, 3 if is_colour else 1)
    for form in layouts(on_scale(picture if is_colour else picture[..., 0], *scale)):
        assert np.abs(seen(form) - picture).max() <= 1


@pytest.mark.parametrize(
    "kind, black, white", [("u2", 29480, 29630), ("f4", 0, 0.003), ("f4", -1.7, 2.2), ("i2", -900, 400)]
)
def test_a_narrow_range_is_stretched(kind, black, white):
    stretched = (GREY - 10.0) * 255 / 235
    assert np.abs(seen(tiff(on_scale(GREY, kind, black, white)))[0, ..., 0] - stretched).max() <= 2


@pytest.mark.parametrize(
    "kind, odd", [("u2", 0), ("u2", 65535), ("f4", np.nan), ("f4", -9999), ("f4", -3.4e38), ("f4", np.inf)]
)
def test_hot_pixels_and_no_data_leave_the_rest_alone(kind, odd):
    clean = on_scale(GREY, kind, 29480, 29630)
    spoiled = clean.copy()
    spoiled[8:16], spoiled[20, 3], spoiled[27, 12] = odd, 41000, 40000
    same = spoiled == clean
    assert np.abs(seen(tiff(spoiled)) - seen(tiff(clean)))[0][same].max() <= 1


def test_a_declared_no_data_value_is_black():
    values = on_scale(GREY, "i2", 500, 700)
    values[8:16] = 900
    picture = seen(tiff(values, extratags=[(42113, "s", 0, "900", False)]))[0]
    assert picture[8:16].max() == 0 and picture.max() == 255


def test_brightness_stays_comparable_and_the_model_keeps_the_rule(tmp_path, cli):
    rng = np.random.default_rng(0)
    for domain, offset in (("source", 29000), ("target", 7000)):
        for name, warmth in (("cold", 0), ("hot", 200)):  # They differ in nothing else.
            (tmp_path / domain / name).mkdir(parents=True)
            for number in range(6):
                values = (offset + warmth + GREY / 4 + rng.normal(0, 3, GREY.shape)).astype("u2")
                tifffile.imwrite(tmp_path / domain / name / f"{number}.tif", values)
    source, target = tmp_path / "source", tmp_path / "target"
    result = acclimate.adapt(source, target, backbone="pixels", method="source-only", out=tmp_path / "run")
    assert result.summary["accuracy"] == 1 and "uint16 pixels run from black at 700" in " ".join(
        result.summary["notes"]
    )
    for folder in (source, target):
        acclimate.embed(folder, backbone="pixels", out=folder.with_suffix(".npz"))
    from_files = acclimate.adapt(source.with_suffix(".npz"), target.with_suffix(".npz"), method="source-only").model
    for model in (acclimate.load(tmp_path / "run/model.acclimate"), from_files):
        assert [model.predict(target / name / "0.tif")[0] for name in ("cold", "hot")] == ["cold", "hot"]


def test_the_cache_tells_windows_apart():
    dim, bright = (tiff(on_scale(GREY, "u2", 29000, 29000 + span)) for span in (100, 400))
    alone, together = (acclimate.embed(items, backbone="pixel-sketch").X[0] for items in ([dim], [dim, bright]))
    assert not np.allclose(alone, together)
    np.testing.assert_array_equal(together, acclimate.embed([dim, bright], backbone="pixel-sketch", cache=False).X[0])


def test_a_model_takes_floats_on_either_usual_scale():
    pictures, dull = np.stack([blocks(seed) for seed in range(6)]), PICTURE // 8
    for fitted_on in (pictures, pictures / 255, pictures * 1.0):
        model = acclimate.adapt((fitted_on, [0, 1] * 3), fitted_on, backbone="pixels", method="source-only").model
        for floats in (PICTURE / 255, PICTURE * 1.0):
            np.testing.assert_array_equal(decode(model.read([floats]).images[0]), PICTURE)
        if fitted_on.max() > 1:
            np.testing.assert_array_equal(decode(model.read([dull * 1.0]).images[0]), dull)


def test_bands_are_picked_stated_and_stored(tmp_path, cli):
    cubes = [np.dstack([blocks(0, 9), blocks(seed % 2 + 1, 4)]).astype("u2") * 16 for seed in range(8)]
    files = [tiff(cube, photometric="minisblack", planarconfig="contig") for cube in cubes]
    assert np.abs(seen(files, bands="12,2,5")[0] - cubes[0][..., [11, 1, 4]] / 16).max() <= 1
    assert np.abs(seen(np.stack(cubes), bands=10)[1] - cubes[1][..., [9]] / 16).max() <= 1
    assert "13 bands. The first three were used" in " ".join(acclimate.embed(files, backbone="pixels").notes)
    result = acclimate.adapt((files, [0, 1] * 4), files, backbone="pixels", bands=[10, 11, 12], out=tmp_path)
    assert acclimate.load(tmp_path / "model.acclimate").predict(files[:2]).tolist() == [0, 1]
    assert result.predictions["label"].tolist() == [0, 1] * 4
    for bands, message in (("0,1,2", "counted from 1"), ("1,2,3,4", "one to three"), (14, "it has 13 bands")):
        with pytest.raises(acclimate.InputError, match=message):
            seen(files, bands=bands)


def test_what_a_tiff_declares():
    assert np.abs(seen(tiff(65535 - GREY.astype("u2") * 257, photometric="miniswhite"))[0, ..., 0] - GREY).max() <= 1
    stack = tiff(np.stack([GREY, 255 - GREY]), imagej=True, metadata={"axes": "ZYX"})
    assert np.array_equal(seen(stack)[0, ..., 0], GREY) and "2 planes" in read_domain(stack).notes[0]
    half = np.full((32, 32), 128)
    for kind, colours in (("unassalpha", PICTURE), ("assocalpha", PICTURE * (128 / 255))):
        file = tiff((np.dstack([colours, half]) * 257.0).astype("u2"), photometric="rgb", extrasamples=[kind])
        assert np.abs(seen(file) - (PICTURE / 2 + 127.5)).max() <= 2
    palette = np.stack([np.arange(256), np.zeros(256), 255 - np.arange(256)]).astype("u2") * 257
    assert np.array_equal(seen(tiff(GREY, photometric="palette", colormap=palette))[0, ..., 2], 255 - GREY)
    assert np.abs(seen(tiff(PICTURE, compression="jpeg", compressionargs={"level": 100})) - PICTURE).mean() < 12
    assert decode(tiff(np.full((1, 40), 7, "u1"))).size == (40, 1)


def dicom(values, meaning="MONOCHROME2", **tags):
    header = pydicom.Dataset()
    header.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    header.set_pixel_data(values, meaning, 8 * values.itemsize)
    header.update(tags)
    header.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def test_dicom_with_its_rescale_window_and_inversion(tmp_path, monkeypatch):
    units = on_scale(GREY, "f8", -160, 240)
    window = {"RescaleSlope": 0.5, "RescaleIntercept": -1024, "WindowCenter": [40, 9], "WindowWidth": [400, 9]}
    table = pydicom.Dataset()
    table.LUTDescriptor, table.LUTData = [256, 100, 16], (np.arange(256, dtype="<u2") * 257).tobytes()
    files = {
        "ct.dcm": dicom(((units + 1024) * 2).astype("i2"), **window),
        "IM0001": dicom(4095 - GREY.astype("u2") * 16 - 8, "MONOCHROME1"),
        "1.2.840.7": dicom(GREY.astype("u2") + 100, VOILUTSequence=[table]),
        "odd.dcm": dicom(GREY, WindowCenter=0, WindowWidth=0),
        "frames.dcm": dicom(np.stack([GREY, 255 - GREY])),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    pictures = seen(tmp_path)
    assert len(pictures) == 5 and np.abs(pictures - GREY[..., None]).max() <= 2
    assert np.array_equal(seen(dicom(PICTURE, "RGB"))[0], PICTURE)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(acclimate.InputError, match="needs the dicom extra"):
        seen(tmp_path)


def encoded(picture, kind, **options):
    Image.fromarray(picture).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.mark.filterwarnings("ignore")
def test_sound_pixels_survive_odd_metadata():
    tags = struct.pack("<HHI4s", 0x112, 3, 1, b"\3\0\0\0") + struct.pack("<HHI4s", 0x11A, 2, 3, b"72\0\0")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    (remark := PngImagePlugin.PngInfo()).add(b"zTXt", b"remark\0\0" + zlib.compress(bytes(5_000_000)))
    (short := PngImagePlugin.PngInfo()).add_text("by", "someone")
    files = [
        encoded(GREY[::-1, ::-1], "JPEG", quality=100, exif=exif),
        encoded(GREY, "PNG", exif=b"Exif\0\0" + bytes(20)),
        encoded(GREY, "PNG", pnginfo=remark),
        encoded(GREY, "PNG", pnginfo=short).replace(b"someone", b"another"),  # Its checksum no longer holds.
        encoded(GREY, "PNG")[:-12],
        encoded(GREY, "JPEG", quality=100)[:-2],
        encoded(GREY, "JPEG", quality=100, progressive=True)[:-2],
    ]
    pictures = seen(files)
    assert len(pictures) == len(files) and np.abs(pictures - GREY[..., None]).max() <= 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_file_that_lost_pixels_is_unreadable(kind, share):
    whole = encoded(np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8), kind)
    with pytest.raises(UnreadableImage):
        decode(whole[: int(share * len(whole))])


def test_three_grey_pictures_are_told_from_one_with_its_channels_first():
    greys = np.stack([blocks(seed, 1)[..., 0] for seed in range(6)])
    assert [len(read_domain(form).ids) for form in (greys[:3], (greys[:3], [0, 1, 2]), list(greys[:3]))] == [1, 3, 3]
    model = acclimate.adapt((greys, [0, 1] * 3), greys, backbone="pixels", method="source-only").model
    assert len(model.predict(greys[:3])) == 3


def test_an_earlier_format_keeps_the_scaling_that_it_was_fitted_with():
    model = acclimate.load(Path(__file__).parent / "fixtures/format-1/pixels.acclimate")
    dim = tiff(GREY.astype("u2") * 64)  # Today's rule takes this for 14 bits.
    np.testing.assert_array_equal(np.asarray(decode(model.read(dim).images[0]))[..., 0], np.rint(GREY * (64 / 257)))


def test_the_channels_of_a_stacks_first_plane_are_its_bands():
    planes = np.stack([np.moveaxis(picture, 2, 0) for picture in (PICTURE, 255 - PICTURE)])
    for stack in (
        tiff(planes, imagej=True, metadata={"axes": "ZCYX"}),
        tiff(planes.swapaxes(0, 1), ome=True, photometric="minisblack", metadata={"axes": "CTYX"}),
    ):
        assert np.array_equal(seen(stack)[0], PICTURE) and "2 planes" in read_domain(stack).notes[0]


def test_compressed_dicom_as_scanners_write_it():
    samples = Path(pydicom.__file__).parent / "data/test_files"  # They come with the library.
    plain, *others = (
        decode(samples / f"MR_small{how}.dcm") for how in ("", "_RLE", "_jp2klossless", "_jpeg_ls_lossless")
    )
    assert all(other == plain for other in others) and np.ptp(plain) > 200
    assert np.ptp(decode(samples / "liver_1frame.dcm")) == 255
