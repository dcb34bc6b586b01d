"""ONNX Runtime's own operators, against its CPU kernels."""

import re

import numpy as np
import pytest

from tests.onnx.decoder import caches, decoder, quantised, rotary_tables, tokens
from tests.onnx.support import (
    assert_same,
    draw,
    expected_outputs,
    open_reference,
    parse,
    single_node,
)


def case(operator, *inputs, **attributes):
    name = "-".join([operator, *(key for key in attributes if "heads" not in key)])
    return pytest.param(f"com.microsoft.{operator}", inputs, attributes, id=name)


def halves(inputs):
    is_float = [isinstance(each, np.ndarray) and each.dtype == np.float32 for each in inputs]
    return [np.float16(x) if yes else x for x, yes in zip(inputs, is_float, strict=True)]


X, Y, Z = (draw(2, 5, 32, seed=seed) for seed in range(3))
GAIN, SHIFT, BIAS = (draw(32, seed=seed) for seed in range(3))
IDS = np.int32(draw(2, 5, dtype=np.int32) % 7)
TABLES = draw(7, 32), draw(9, 32), draw(2, 32)
PADDING = np.int32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]])
IMAGE, KERNELS = draw(1, 4, 6, 6), draw(6, 4, 3, 3) / 4

FUSED = [
    case("Gelu", X),
    case("BiasGelu", X, BIAS),
    case("FastGelu", X),
    case("FastGelu", X, BIAS),
    case("QuickGelu", X),
    case("QuickGelu", X, alpha=1.0),
    case("FusedMatMul", X, Y, transB=1, alpha=0.25),
    case("FusedMatMul", X, Y, transA=1),
    case("FusedMatMul", GAIN, X, transA=1, transB=1),
    case("FusedMatMul", draw(4, 2, 3, 5), draw(2, 3, 5, 6), transBatchA=1),
    case(
        "FusedMatMul",
        draw(5, 2, 4),
        draw(6, 2, 5),
        transA=1,
        transB=1,
        transBatchA=1,
        transBatchB=1,
    ),
    *(
        case("FusedGemm", X[0], Y[0], BIAS[:5], transB=1, alpha=0.5, activation=name, **more)
        for name, more in {
            "Relu": {},
            "Tanh": {},
            "Sigmoid": {},
            "Softplus": {},
            "Softsign": {},
            "Elu": {"activation_alpha": 0.3},
            "LeakyRelu": {"activation_alpha": 0.3},
            "ThresholdedRelu": {"activation_alpha": 0.7},
            "HardSigmoid": {"activation_alpha": 0.1, "activation_beta": 0.4},
            "Selu": {"activation_alpha": 1.5, "activation_gamma": 1.2},
        }.items()
    ),
    case("FusedConv", IMAGE, KERNELS, BIAS[:6], draw(1, 6, 4, 4), activation="Relu"),
    case("FusedConv", IMAGE, KERNELS, activation="Tanh", pads=[1, 0, 1, 2], strides=[2, 1]),
    case("FusedConv", IMAGE, KERNELS, activation="HardSwish"),
    case("FusedConv", IMAGE, KERNELS, activation="Clip", activation_params=[-0.5, 1.0]),
    case("FusedConv", IMAGE, KERNELS, activation="LeakyRelu", activation_params=[0.3]),
    case("FusedConv", IMAGE, KERNELS, activation="HardSigmoid", activation_params=[0.3, 0.4]),
    case("SkipLayerNormalization", X, Y, GAIN),
    case("SkipLayerNormalization", X, Y[0], GAIN, SHIFT, BIAS, epsilon=0.1),
    case(
        *("QEmbedLayerNormalization", IDS, IDS % 2),
        *(np.uint8(np.abs(x) * 50) for x in (*TABLES, GAIN, SHIFT)),
        np.sort(PADDING)[:, ::-1].copy(),
        *np.float32([0.02, 0.03, 0.01, 0.015, 0.005]),
        *np.uint8([40, 30, 0, 9, 77]),
        epsilon=0.01,
        outputs=2,
    ),
    case("CausalConvWithState", X, draw(5, 1, 3), outputs=2),
    case("CausalConvWithState", X, draw(5, 1, 1), BIAS[:5], outputs=2),
    case(
        *("CausalConvWithState", draw(2, 5, 1), draw(5, 1, 4), BIAS[:5], draw(2, 5, 3)),
        activation="silu",
        outputs=2,
    ),
    case("SkipSimplifiedLayerNormalization", X[0], Y[0], GAIN),
    case("SkipSimplifiedLayerNormalization", X, Y[:1], GAIN, BIAS, epsilon=0.1),
    case("EmbedLayerNormalization", IDS, IDS % 2, *TABLES, GAIN, SHIFT, PADDING, outputs=3),
    case("EmbedLayerNormalization", IDS, None, *TABLES[:2], None, GAIN, SHIFT, outputs=2),
    case(
        "EmbedLayerNormalization", IDS, IDS % 2, *TABLES, GAIN, SHIFT, None, IDS[:1] + 2, outputs=2
    ),
]

WEIGHTS, BIASES = draw(32, 96) / 6, draw(96) / 2
PAST, SCORES = draw(2, 2, 4, 3, 8), draw(1, 4, 5, 5)
MASKS = [
    PADDING,
    np.int32([3, 5]),
    np.int32(draw(2, 5, 5, dtype=bool) | np.eye(5, dtype=bool)),
]
POSITIONS = np.int64([[3, 4, 5, 6, 7], [0, 0, 1, 2, 19]])
ROTARY, PART = rotary_tables(20, 8), rotary_tables(20, 2)

ATTENTION = [
    case("Attention", X, WEIGHTS, BIASES, PADDING[:, :1], num_heads=4),
    *(case("Attention", X, WEIGHTS, BIASES, mask, num_heads=4) for mask in [None, *MASKS]),
    case("Attention", X, WEIGHTS, BIASES, np.int32([4, 5, 0, 2]), num_heads=4),
    case("Attention", X, WEIGHTS, BIASES, PADDING, None, SCORES, num_heads=4, scale=0.2),
    case("Attention", X, WEIGHTS, BIASES, PADDING, num_heads=4, mask_filter_value=-2.0),
    case("Attention", X, WEIGHTS, BIASES, num_heads=4, qkv_hidden_sizes=[24, 24, 48]),
    case("Attention", X, WEIGHTS, BIASES, None, PAST, num_heads=4, unidirectional=1, outputs=2),
    case(
        *("Attention", X, WEIGHTS, BIASES, PADDING),
        num_heads=4,
        unidirectional=1,
        mask_filter_value=float(np.finfo(np.float32).min),
    ),
    *(case("MultiHeadAttention", X, Y, Z, BIASES, mask, num_heads=4) for mask in [None, *MASKS]),
    case("MultiHeadAttention", X, Y, Z, None, PADDING, SCORES, num_heads=4, scale=0.2),
    case("MultiHeadAttention", X, draw(2, 7, 32), draw(2, 7, 16), BIASES[:80], num_heads=4),
    case("MultiHeadAttention", X[:, :1], Y, Z, num_heads=4, unidirectional=1),
    case("MultiHeadAttention", X, *PAST, BIASES, num_heads=4),
    case("MultiHeadAttention", X, Y, Z, num_heads=4, outputs=3),
    case(
        *("MultiHeadAttention", X, Y, Z, BIASES, np.int32([8, 6]), None, *PAST),
        num_heads=4,
        unidirectional=1,
        outputs=3,
    ),
    case("RotaryEmbedding", X, POSITIONS, *ROTARY),
    case("RotaryEmbedding", X, np.int64([4]), *ROTARY, interleaved=1),
    case("RotaryEmbedding", draw(2, 3, 5, 16), POSITIONS, *ROTARY, scale=0.5),
    case("RotaryEmbedding", X, POSITIONS, *PART, num_heads=2, rotary_embedding_dim=4),
]


def grouped(count, totals, capacity, *more, packed=False, **attributes):
    """`count` new tokens, after which the sequences are `totals` long."""
    batch, lengths = len(totals), np.int32(totals)
    new = [draw(batch, count, width, seed=i) for i, width in enumerate([128, 64, 64])]
    if packed:
        new = [np.concatenate(new, axis=2), None, None]
    past = [None, None]
    if capacity is not None:
        in_use = np.arange(capacity)[:, None] < (lengths - count)[:, None, None, None]
        past = [draw(batch, 2, capacity, 32, seed=seed) * in_use for seed in range(2)]
    inputs = *new, *past, lengths - 1, np.array(lengths.max()), *more
    return case(
        "GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, outputs=3, **attributes
    )


WHOLE = rotary_tables(20, 16)
GROUPED = [
    grouped(5, [5, 5], None),
    grouped(5, [5], 0, *WHOLE, do_rotary=1),
    grouped(5, [5, 3], 12, *WHOLE, do_rotary=1),
    grouped(1, [1], 12, *WHOLE, do_rotary=1),
    grouped(1, [8, 3, 6], 7, *WHOLE, do_rotary=1, rotary_interleaved=1),
    grouped(1, [8, 12], 12, *ROTARY, do_rotary=1, packed=True),
    grouped(3, [9], 6, *WHOLE, do_rotary=1, scale=0.3, packed=True),
    grouped(3, [9], 12, softcap=1.5),
    grouped(6, [6, 6], 12, local_window_size=3),
    grouped(1, [9, 2], 12, local_window_size=3),
    grouped(3, [9], 12, causal=0),
    grouped(5, [5, 5], 12, *WHOLE, POSITIONS, do_rotary=1),
    grouped(5, [9], 12, *WHOLE, POSITIONS[1:], do_rotary=1),
    grouped(3, [9], 12, *WHOLE, POSITIONS[1:], do_rotary=1),
    grouped(1, [9, 4], 12, *WHOLE, POSITIONS, do_rotary=1),
    grouped(3, [9], 12, None, None, None, draw(1, 4, 3, 9), softcap=1.5),
    grouped(3, [9], 12, None, None, None, None, draw(4)),
    grouped(3, [9], 12, smooth_softmax=1),
]


def product(x, *more, zeros=False, bits=4, block_size=32):
    depth = x.shape[-1]
    codes, scales, points = quantised(6, depth, bits, block_size, x.dtype)
    inputs = x, codes, scales, points if zeros else None, *more
    return case("MatMulNBits", *inputs, K=depth, N=6, bits=bits, block_size=block_size)


def look_up(indices, zeros=False, bits=4, block_size=32, dtype=np.float32):
    codes, scales, points = quantised(7, 3 * block_size, bits, block_size, dtype)
    inputs = codes.reshape(7, -1), indices, scales, points if zeros else None
    return case("GatherBlockQuantized", *inputs, bits=bits, block_size=block_size)


QUANTISED = [
    *(
        each
        for zeros in (False, True)
        for bits in (4, 8)
        for each in (product(draw(2, 5, 96), zeros=zeros, bits=bits), look_up(IDS, zeros, bits))
    ),
    product(draw(96), None, BIAS[:6]),
    product(draw(3, 160), zeros=True, block_size=128),
    product(draw(3, 75), block_size=64),
    product(draw(3, 64, dtype=np.float16)),
    product(draw(3, 64, dtype=np.float16), zeros=True),
    look_up(np.int64([-1, 7, -7, -8, 3]), block_size=64),
    look_up(np.array(2), dtype=np.float16),
]


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"), FUSED + ATTENTION + GROUPED + QUANTISED
)
def test_operator(importer, operator, inputs, attributes):
    importer.compare(*single_node(operator, inputs, **attributes))


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        case("SkipLayerNormalization", X, Y, GAIN, SHIFT, BIAS),
        case("MultiHeadAttention", X, Y, Z, None, PADDING * np.int32([[1], [0]]), num_heads=4),
        grouped(3, [9], 12, *WHOLE, do_rotary=1),
    ],
)
def test_halves(importer, operator, inputs, attributes):
    importer.compare(*single_node(operator, halves(inputs), **attributes))


def test_norms_of_queries_and_keys(importer):
    """ONNX Runtime's CPU kernel lacks them, so it gets heads that are normalised already."""
    operator, inputs, attributes = grouped(3, [9], 12, *WHOLE, do_rotary=1).values
    epsilons = {"qk_norm_epsilon": 0.1, "k_norm_epsilon": 0.5}
    fused = [*inputs, *[None] * 5, GAIN, SHIFT]
    model, feeds = single_node(operator, fused, **attributes, **epsilons)
    normalised = []
    for x, gain, epsilon in zip(inputs, [GAIN, SHIFT], epsilons.values(), strict=False):
        heads = x.reshape(-1, 32)
        heads = heads / np.sqrt(np.mean(heads**2, axis=1, keepdims=True) + epsilon)
        normalised.append((heads * gain).reshape(x.shape))
    expected = expected_outputs(*single_node(operator, [*normalised, *inputs[2:]], **attributes))
    assert_same(importer.run(importer.save(model), feeds), expected)


def test_the_sum_of_a_skip_is_an_output(importer):
    model = parse(
        """(float[2,5,32] x, float[2,5,32] s) => (y, sum) {
            y, , , sum = com.microsoft.SkipLayerNormalization(x, s, gain, shift, bias) }""",
        gain=GAIN,
        shift=SHIFT,
        bias=BIAS,
    )
    importer.compare(model, {"x": X, "s": Y})


def test_a_skip_whose_sum_is_too_large_for_a_half(importer):
    model = parse(
        """(float16[1,2,4] x, float16[1,2,4] s) => (y) {
            y = com.microsoft.SkipSimplifiedLayerNormalization(x, s, gain) }""",
        gain=np.ones(4, np.float16),
    )
    x = np.float16([[[60000, 1, -2, 3], [4, -50000, 5, 6]]])
    importer.compare(model, {"x": x, "s": x})


@pytest.mark.parametrize("capacity", [None, 90], ids=["growing", "fixed"])
@pytest.mark.parametrize("batch", [1, 2])
def test_a_decoder_needs_few_plans(importer, batch, capacity):
    """One for the first shapes, and one each for prompts, tokens and later prompts."""
    prompts, steps = [(20, 20), (23, 23), (31, 31)], [(1, total) for total in (32, 33, 47, 90)]
    runs = prompts + steps + ([(17, 50), (19, 60), (25, 80)] if batch == 1 else [])
    feeds = [
        tokens(count, [total] * batch) | caches(batch, capacity or total - count, total - count)
        for count, total in runs
    ]
    model = decoder()
    reference, results = open_reference(model), importer.series(model, feeds)
    for (_, outputs), feed in zip(results, feeds, strict=True):
        assert_same(outputs, reference.run(None, feed))
    assert [i for i, (is_new, _) in enumerate(results) if is_new] == [0, 1, 3, 7][: 5 - batch]


@pytest.mark.parametrize(("count", "total"), [(1, 40), (30, 30)], ids=["token", "prompt"])
def test_on_a_gpu_one_kernel_projects_rotates_and_writes_the_cache(importer, host, count, total):
    feeds = tokens(count, [total]) | caches(1, 64, 0)
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in feeds.items()]
    plan = host("plan", importer.save(decoder()), "--option=schedule=local", *shapes).stdout
    kernels = re.split(r"^ +\d+  ", plan, flags=re.MULTILINE)[1:]
    (projection,) = (i for i, kernel in enumerate(kernels) if " Update " in kernel)
    assert kernels[projection].count(" BatchMatMul ") == 3
    assert kernels[projection + 1].startswith("attention")


@pytest.mark.parametrize("capacity", [4, 7])
@pytest.mark.parametrize(
    ("earlier", "counts"),
    [([0], [2, 1, 1, 1, 3, 1, 1, 9, 1, 1, 2]), ([0], [10, 1, 1]), ([9, 2], [1] * 7)],
    ids=["chunks", "long prompt", "ragged"],
)
def test_a_cache_of_one_window(importer, capacity, earlier, counts):
    """Each step starts from ONNX Runtime's cache. Only the rows in use are specified."""
    window, batch = 4, len(earlier)
    model = decoder(f", local_window_size={window}, sliding_window_cache=1")
    reference, cache = open_reference(model), caches(batch, capacity, capacity)
    totals, runs, expected = np.array(earlier), [], []
    for count in counts:
        totals = totals + count
        runs.append(tokens(count, list(totals)) | cache)
        y, *present = reference.run(None, runs[-1])
        drop = capacity - window + 1
        in_use = totals - drop * np.ceil(np.maximum(totals - capacity, 0) / drop)
        rows = np.arange(capacity)[:, None] < in_use[:, None, None, None]
        cache = {name: np.where(rows, x, 9) for name, x in zip(cache, present, strict=True)}
        expected.append((rows, [y, *cache.values()]))
    results = importer.series(model, runs)
    for (_, (y, *present)), (rows, outputs) in zip(results, expected, strict=True):
        assert np.isfinite(present).all()
        assert_same([y, *np.where(rows, present, 9)], outputs)


def test_a_cache_is_read_only_up_to_the_total(importer):
    model, feeds = decoder(), tokens(2, [9]) | caches(1, 20, 7)
    expected = expected_outputs(model, feeds)[0]
    feeds["keys"][:, :, 7:] = feeds["values"][:, :, 7:] = np.nan
    assert_same(importer.run(importer.save(model), feeds)[:1], [expected])


@pytest.mark.parametrize(
    ("last", "total", "words"),
    [
        (-1, 9, "is outside axis 2"),
        (12, 9, "is outside axis 2"),
        (8, 2, "total_sequence_length is 2, for 3 new tokens"),
    ],
)
def test_lengths_out_of_range_fail(importer, last, total, words):
    operator, inputs, attributes = grouped(3, [9], 12).values
    inputs = [*inputs[:5], np.int32([last]), np.int32([total])]
    model, feeds = single_node(operator, inputs, **attributes)
    assert words in importer.failure(importer.save(model), feeds)


@pytest.mark.parametrize(
    ("refused", "words"),
    [
        (grouped(3, [9], 12, *[None] * 5, GAIN), "its input 12 is not supported"),
        (grouped(3, [9], 12, sliding_window_cache=1), "sliding_window_cache needs a window"),
        (case("SkipLayerNormalization", X, Y, GAIN, outputs=2), "its output 1 is not supported"),
        (case("MultiHeadAttention", X[:, :2], Y, Z, num_heads=4, unidirectional=1), "one new key"),
        (case("MultiHeadAttention", X, Y, Z, num_heads=4, unidirectional=2), "only 0|1"),
        (product(X, block_size=16), "block_size=16 is not supported"),
        (case("Relu", X), "ONNX's own is supported, but not that of com.microsoft"),
        (case("BiasAdd", X), "this operator is not supported"),
    ],
)
def test_refusals(importer, refused, words):
    operator, inputs, attributes = refused.values
    model, feeds = single_node(operator, inputs, **attributes)
    assert words in importer.failure(importer.save(model), feeds)
