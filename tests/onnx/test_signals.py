"""Sampling, Fourier transforms and random numbers, against ONNX Runtime, NumPy and formulas."""

import itertools
import math

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.onnx.support import assert_same, draw, expected_outputs, parse, single_node

IMAGE = draw(2, 3, 6, 7)


def run(importer, operator, inputs, **attributes):
    model, feeds = single_node(operator, inputs, **attributes)
    return importer.run(importer.save(model), feeds)[0]


@pytest.mark.parametrize(
    ("mode", "padding", "aligns"),
    list(
        itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1])
    ),
)
def test_grid_sample(importer, mode, padding, aligns):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": aligns}
    importer.compare(*single_node("GridSample", [IMAGE, 2 * draw(2, 5, 9, 2)], **attributes))
    if mode != "cubic":
        inputs = [draw(2, 2, 3, 4, 5), draw(2, 3, 1, 8, 3)]
        importer.compare(*single_node("GridSample", inputs, **attributes))


def test_grid_sample_at_a_constant_grid(importer):
    importer.compare(*single_node("GridSample", [IMAGE, draw(2, 2, 3, 2).tolist()]))


def test_grid_sample_in_one_dimension_and_at_opset_16(importer):
    model, feeds = single_node("GridSample", [draw(2, 3, 7), draw(2, 9, 1)])
    expected = ReferenceEvaluator(model).run(None, feeds)
    assert_same(importer.run(importer.save(model), feeds), expected)
    importer.compare(*single_node("GridSample", [IMAGE, draw(2, 4, 4, 2)], 16, mode="bicubic"))


def test_padding_hides_an_infinite_border_and_a_wild_grid_reads_nothing_outside(importer):
    x = np.full((1, 1, 2, 2), np.inf, np.float32)
    grid = np.float32([[[[3, 0], [1e30, -1e30], [np.inf, 0], [np.nan, 0]]]])
    assert not run(importer, "GridSample", [x, grid]).any()
    for padding in ["border", "reflection"]:
        y = run(importer, "GridSample", [np.ones_like(x), grid], padding_mode=padding)
        assert y[0, 0, 0, :2].tolist() == [1, 1]


@pytest.mark.parametrize("aligns", [0, 1])
@pytest.mark.parametrize("size", [[2, 3, 5, 4], [2, 1, 3, 2, 4]])
def test_affine_grid(importer, size, aligns):
    theta = draw(2, len(size) - 2, len(size) - 1)
    importer.compare(*single_node("AffineGrid", [theta, size], align_corners=aligns))


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("mapping", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize("samples", [0, 1, 3])
def test_roi_align(importer, mode, mapping, samples):
    """The boxes lie inside, across each border, wholly outside, and on one point."""
    boxes = np.float32([[1, 2, 9, 7], [-5, -3, 6, 4], [8, 6, 19, 17], [30, 30, 40, 40], [3] * 4])
    attributes = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    attributes |= {"mode": mode, "coordinate_transformation_mode": mapping}
    inputs = [IMAGE, boxes, np.int64([1, 0, 1, 0, 0])]
    importer.compare(*single_node("RoiAlign", inputs, sampling_ratio=samples, **attributes))


def roi_align(samples, channels=3):
    return parse(
        f"""(float[2,{channels},h,w] x, float[n,4] boxes, int64[n] i) => (y) {{
        y = RoiAlign<sampling_ratio={samples}, output_height=7, output_width=3>(x, boxes, i) }}"""
    )


def test_roi_align_samples_each_box_by_its_size(importer):
    """Whole multiples of the bins are where a quotient's rounding would add a sample."""
    sides = [[[3, 7], [6, 14], [9.01, 21.01], [0.5, 30]], [[12, 28], [7, 9]], [[9, 22]] * 3, []]
    runs = [
        {
            "x": draw(2, 3, 32, 16),
            "boxes": np.float32([[1, 2, 1 + w, 2 + h] for w, h in each]).reshape(-1, 4),
            "i": np.arange(len(each)) % 2,
        }
        for each in sides
    ]
    for (_, outputs), feed in zip(importer.series(roi_align(0), runs), runs, strict=True):
        assert_same(outputs, expected_outputs(roi_align(0), feed))


@pytest.mark.parametrize(
    ("side", "picture", "words"), [(5, 2, "is outside"), (np.inf, 0, "more than 4096 samples")]
)
def test_roi_align_of_a_bad_box_fails(importer, side, picture, words):
    feed = {"x": draw(2, 3, 8, 8), "boxes": np.float32([[0, 0, side, 5]]), "i": np.int64([picture])}
    assert words in importer.failure(importer.save(roi_align(0)), feed)


def test_roi_align_stores_no_samples(importer):
    shapes = ("--shape=x=2x256x20x20", "--shape=boxes=1000x4", "--shape=i=1000")
    plan = importer.host.json("plan", importer.save(roi_align(2, 256)), *shapes)
    assert plan["scratch_bytes"] < 1000 * 256 * 7 * 3 * 4


def as_complex(x):
    return x.astype(np.float64) @ np.array([1, 1j][: x.shape[-1]])


def assert_spectrum(actual, expected):
    actual = as_complex(actual)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= 2e-6 * np.abs(expected).max()


# One product, two, a prime, a factor that is one, and three products.
@pytest.mark.parametrize("length", [1, 2, 15, 256, 400, 257, 2 * 263, 1 << 17])
@pytest.mark.parametrize("parts", [1, 2])
def test_dft(importer, length, parts):
    x = draw(2, length, parts)
    z = as_complex(x)
    assert_spectrum(run(importer, "DFT", [x]), np.fft.fft(z))
    if length > 1000:
        return
    assert_spectrum(run(importer, "DFT", [x], inverse=1), np.fft.ifft(z))
    if parts == 1:
        assert_spectrum(run(importer, "DFT", [x], onesided=1), np.fft.rfft(z.real))
    elif length > 1:
        assert_spectrum(run(importer, "DFT", [x], onesided=1, inverse=1), np.fft.irfft(z))


@pytest.mark.parametrize("length", [4, 7, 20])
def test_dft_cuts_or_pads_its_axis(importer, length):
    x = draw(2, 7, 3, 2)
    z = as_complex(x)
    assert_spectrum(run(importer, "DFT", [x, length, 1]), np.fft.fft(z, length, 1))
    assert_spectrum(run(importer, "DFT", [x, length], opset=17), np.fft.fft(z, length, 1))
    y = run(importer, "DFT", [x, length, 0], onesided=1, inverse=1)
    assert_spectrum(y, np.fft.irfft(z, length, 0))


@pytest.mark.parametrize(("length", "step", "parts"), [(20, 5, 1), (400, 160, 1), (16, 7, 2)])
def test_stft(importer, length, step, parts):
    x, window = draw(2, 999, parts), draw(length)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
    bins = length // 2 + 1 if parts == 1 else length
    for signal in [x, x[..., 0]][: 3 - parts]:
        y = run(importer, "STFT", [signal, step, window], onesided=2 - parts)
        assert_spectrum(y, np.fft.fft(frames * window)[..., :bins])


def test_an_exported_angle_of_a_real_bin_is_numpys(importer):
    """PyTorch's export of atan2 asks whether the imaginary part is greater than 0."""
    x = draw(1, 200, 1)
    real, imaginary = run(importer, "STFT", [x, 20, None, 20])[0, :, [0, 10]].T
    turn = np.where(real < 0, np.where(imaginary > 0, np.pi, -np.pi), 0)
    expected = np.angle(np.fft.rfft(x.reshape(10, 20))[:, [0, 10]])
    np.testing.assert_allclose(np.arctan(imaginary / real) + turn, expected, atol=1e-6)


@pytest.mark.parametrize("operator", ["BlackmanWindow", "HammingWindow", "HannWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(importer, operator, periodic):
    importer.compare(*single_node(operator, [401], periodic=periodic))


@pytest.mark.parametrize("bands", [8, 80])
def test_mel_weights(importer, bands):
    importer.compare(*single_node("MelWeightMatrix", [bands, 400, 16000, 20.0, 8000.0]))


COUNT = 40_000


def assert_distribution(samples, cumulative):
    """Kolmogorov and Smirnov's test, at a level of 1e-6."""
    ranks = np.arange(samples.size) / samples.size
    assert np.abs(cumulative(np.sort(samples.ravel())) - ranks).max() < 2.7 / samples.size**0.5


def test_uniform_and_normal_numbers(importer):
    x = run(importer, "RandomUniform", [], shape=[2, COUNT // 2], low=-1.0, high=3.0, seed=1.0)
    assert_distribution(x, lambda x: (x + 1) / 4)
    x = run(importer, "RandomNormal", [], shape=[COUNT], mean=2.0, scale=3.0, seed=1.0)
    assert_distribution(x, np.vectorize(lambda x: (1 + math.erf((x - 2) / 3 / 2**0.5)) / 2))
    x = run(importer, "RandomUniformLike", [draw(COUNT, dtype=np.float16)], seed=1.0)
    assert (x.dtype, x.min(), x.max()) == (np.float16, 0, 1 - 2**-11)


def test_bernoulli_and_multinomial(importer):
    chances = np.float32([0, 0.1, 0.6, 0, 0.3, 1])
    hits = run(importer, "Bernoulli", [np.tile(chances, (COUNT, 1))], dtype=9, seed=1.0)
    np.testing.assert_allclose(hits.mean(0), chances, rtol=0.06)
    rows = np.stack([chances[:5], chances[4::-1]])
    with np.errstate(divide="ignore"):
        classes = run(importer, "Multinomial", [np.log(rows) + 50], sample_size=COUNT, seed=1.0)
    assert classes.dtype == np.int32
    shares = [np.bincount(row, minlength=5) / COUNT for row in classes]
    np.testing.assert_allclose(shares, rows, rtol=0.06)


def noise(importer, seed, lengths, *options):
    nodes = f"a = RandomNormalLike{seed}(x) b = RandomNormalLike(x)"
    model = parse(f"(float[n] x) => (a, b) {{ {nodes} }}")
    return importer.series(model, [{"x": draw(n)} for n in lengths], *options)


def test_runs_and_nodes_draw_unrelated_numbers_with_no_new_plan(importer):
    runs = noise(importer, "", [9000, 9000, 9001, 9002, 9002], "--check")
    assert [is_new for is_new, _ in runs] == [True, False, True, False, False]
    rows = [row[lag : 8000 + lag] for _, outputs in runs for row in outputs for lag in [0, 1]]
    assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 0.08


def test_only_a_seed_makes_a_series_repeat(importer):
    first = noise(importer, "<seed=5.0>", [50, 50])
    again = noise(importer, "<seed=5.0>", [50, 50], "--shape-ranges", "n=40:60")
    for (_, (seeded, free)), (_, (seeded_again, free_again)) in zip(first, again, strict=True):
        assert (seeded == seeded_again).all()
        assert (free != free_again).any()
    assert (first[0][1][0] != first[1][1][0]).any()
