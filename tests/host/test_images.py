"""Images as users save them give the pixels that Pillow gives, or a message."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.host.files import assert_same, passed_through, refusal
from tests.host.graphs import identity


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def planes(image):
    return np.atleast_3d(image).transpose(2, 0, 1)[None].astype(np.float32) / 255


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_png_modes(host, mode):
    image = noise(7, 5).convert(mode)
    image.save("x.png")
    actual = passed_through(host, identity(["n", 3, "h", "w"]), "x.png")
    np.testing.assert_allclose(actual, planes(image.convert("RGB")), atol=1e-7)


def test_channels_last_bytes(host):
    noise(7, 5).save("x.png")
    actual = passed_through(host, identity([1, 5, 7, 3], "u1"), "x.png")
    assert_same(actual, np.asarray(noise(7, 5))[None])


# Pillow rounds to bytes after each direction, so it is up to one level off the exact result.
@pytest.mark.parametrize(
    ("size", "arguments", "scaled", "corner"),
    [
        ((90, 61), "--resize 32 --crop 24", (47, 32), (12, 4)),
        ((61, 90), "--shape x=1x3x24x24", (24, 35), (0, 6)),
        ((10, 12), "--crop 24", (24, 28), (0, 2)),
    ],
)
def test_resize_crop_and_normalise_as_pillow_does(host, size, arguments, scaled, corner):
    noise(*size).save("x.png")
    normalising = ["--mean", "0.1,0.2,0.3", "--std", "0.5"]
    model = identity([1, 3, "h", "w"])
    actual = passed_through(host, model, "x.png", *arguments.split(), *normalising)
    left, top = corner
    image = noise(*size).resize(scaled, Image.BILINEAR).crop((left, top, left + 24, top + 24))
    expected = (planes(image) - np.reshape([0.1, 0.2, 0.3], (3, 1, 1))) / 0.5
    np.testing.assert_allclose(actual, expected, atol=1.01 / 255 / 0.5)


# Two JPEG decoders may round a few levels apart; a wrong turn is about a hundred off.
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("endian", "<>")
def test_jpeg_is_turned_upright(host, orientation, endian):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x112] = orientation
    noise(16, 8).save("x.jpg", exif=exif, subsampling=0, progressive=endian == "<")
    expected = planes(ImageOps.exif_transpose(Image.open("x.jpg")))
    actual = passed_through(host, identity([1, 3, "h", "w"]), "x.jpg")
    np.testing.assert_allclose(actual, expected, atol=3 / 255)


@pytest.mark.parametrize(
    ("shape", "dtype", "arguments", "words"),
    [
        ([1, 64], "f4", "", "takes 1x64"),
        ([1, 3, 8, 8], "i8", "", "takes int64"),
        ([1, 3, 8, 8], "f4", "--resize 4", "too short"),
        ([1, 3, 8, 8], "f4", "--crop 6", "--crop is 6"),
        ([1, 1, 8, 8], "f4", "--mean 1,2,3", "one channel"),
        ([1, 3, 8, 8], "u1", "--mean 0.5", "uint8"),
    ],
)
def test_image_that_does_not_suit(host, shape, dtype, arguments, words):
    noise(8, 8).save("x.png")
    assert words in refusal(host, identity(shape, dtype), "x.png", *arguments.split())


def test_truncated_image(host):
    noise(8, 8).save("x.png")
    Path("x.png").write_bytes(Path("x.png").read_bytes()[:100])
    assert "cannot be decoded" in refusal(host, identity([1, 3, 8, 8]), "x.png")


def test_jpeg_without_huffman_tables(host):
    """The tables of a thumbnail do not count."""
    noise(8, 8).save("x.jpg")
    data = Path("x.jpg").read_bytes()
    tables, scan = data.index(b"\xff\xc4"), data.index(b"\xff\xda")
    Path("x.jpg").write_bytes(data[:2] + segment(EXIF + data) + data[2:tables] + data[scan:])
    assert "no Huffman tables" in refusal(host, identity([1, 3, 8, 8]), "x.jpg")


def test_colour_becomes_grey(host):
    noise(7, 5).save("x.png")
    actual = passed_through(host, identity([1, 1, 5, 7]), "x.png")
    np.testing.assert_allclose(actual, planes(noise(7, 5).convert("F")), atol=1e-6)


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def save_deep(samples, extra=b""):
    """Pillow writes no 16-bit colour."""
    height, width, channels = samples.shape
    header = struct.pack(">IIBBBBB", width, height, 16, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = chunk(b"IHDR", header) + extra + chunk(b"IDAT", zlib.compress(rows))
    Path("x.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks + chunk(b"IEND", b""))


def orientation_tag(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x112] = orientation
    return exif.tobytes()


@pytest.mark.parametrize("wanted", [1, 3])
@pytest.mark.parametrize(
    ("stored", "extra"),
    [
        *[(n, b"") for n in (1, 2, 3, 4)],
        (1, chunk(b"tRNS", bytes(2))),
        (3, chunk(b"tRNS", bytes(6))),
    ],
)
def test_16_bits_keep_all_levels(host, stored, extra, wanted):
    samples = np.random.default_rng(0).integers(0, 4096, (5, 7, stored))
    samples[0, 0] = 65535
    save_deep(samples, extra + chunk(b"eXIf", orientation_tag(6)[6:]))
    colours = samples[..., :3] if stored > 2 else samples[..., [0, 0, 0]]
    levels = colours if wanted == 3 else colours @ [[0.299], [0.587], [0.114]]
    actual = passed_through(host, identity([1, 7, 5, wanted]), "x.png")
    np.testing.assert_allclose(actual[0], np.rot90(levels, -1) / 65535, rtol=1e-6)


def test_16_bits_are_rounded_to_bytes(host):
    save_deep(np.reshape([0, 128, 129, 65406, 65407, 65535], (1, 6, 1)))
    actual = passed_through(host, identity([1, 1, 1, 6], "u1"), "x.png")
    assert actual.ravel().tolist() == [0, 0, 1, 254, 255, 255]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_png_is_turned_upright(host, orientation):
    noise(7, 5).save("x.png", exif=orientation_tag(orientation, "<>"[orientation % 2]))
    expected = planes(ImageOps.exif_transpose(Image.open("x.png")))
    actual = passed_through(host, identity([1, 3, "h", "w"]), "x.png")
    np.testing.assert_allclose(actual, expected, atol=1e-7)


EXIF = orientation_tag(6)
EXIF_OF_A_LONG = b"Exif\0\0MM" + struct.pack(">HIHHHIII", 42, 8, 1, 0x112, 4, 1, 6, 0)
PROFILE = b"\nexif\n%8d\n%b\n" % (len(EXIF), EXIF.hex("\n", -10).encode())
XMP = b'<rdf:Description tiff:Orientation="6"/>'


def segment(body):
    return b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body


def xmp_segment(xml):
    return segment(b"http://ns.adobe.com/xap/1.0/\0" + xml)


TURNING_METADATA = {
    "png after the pixels": chunk(b"eXIf", EXIF[6:]),
    "png with the prefix of JPEG": chunk(b"eXIf", EXIF),
    "png with a profile": chunk(b"tEXt", b"Raw profile type exif\0" + PROFILE),
    "png with a compressed one": chunk(
        b"zTXt", b"Raw profile type APP1\0\0" + zlib.compress(PROFILE)
    ),
    "png with XMP": chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP),
    "png with compressed XMP": chunk(
        b"iTXt", b"XML:com.adobe.xmp\0\1\0en\0\0" + zlib.compress(XMP)
    ),
    "jpeg with fill bytes": b"\xff\xff" + segment(EXIF),
    "jpeg with stray bytes": xmp_segment(b"") + b"\0\0junk" + segment(EXIF),
    "jpeg with a long": segment(EXIF_OF_A_LONG),
    "jpeg with XMP": xmp_segment(b"<tiff:Orientation>6</tiff:Orientation>"),
    "jpeg whose XMP is stale": xmp_segment(XMP.replace(b"6", b"3")) + segment(EXIF),
}


@pytest.mark.parametrize("case", TURNING_METADATA)
def test_orientation_as_other_programs_write_it(host, case):
    kind, model = case.split()[0], identity([1, 3, "h", "w"])
    noise(16, 8).save("x", kind)
    plain, data = passed_through(host, model, "x"), Path("x").read_bytes()
    at = 2 if kind == "jpeg" else -len(chunk(b"IEND", b""))
    Path("x").write_bytes(data[:at] + TURNING_METADATA[case] + data[at:])
    assert_same(passed_through(host, model, "x"), np.rot90(plain, -1, (2, 3)))


@pytest.mark.parametrize(
    "metadata",
    [
        chunk(b"eXIf", EXIF[6:23]),
        chunk(b"eXIf", b"II*\0\xff\xff\xff\xff"),
        chunk(b"eXIf", orientation_tag(9)[6:]),
        chunk(b"iTXt", b"XML:com.adobe.xmp"),
        chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(b"0" * 2**20)),
    ],
    ids=range(5),
)
def test_damaged_metadata_turns_nothing(host, metadata):
    save_deep(np.full((2, 4, 1), 65535), metadata)
    assert passed_through(host, identity([1, 1, "h", "w"]), "x.png").shape == (1, 1, 2, 4)
