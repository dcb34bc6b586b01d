"""A small decoder in the operators that onnxruntime-genai's builder writes."""

from typing import Any

import numpy as np
from onnx import ModelProto

from tests.onnx.support import Array, Feeds, draw, parse

HEADS, KV_HEADS, SIZE, WORDS = 4, 2, 16, 50
WIDTH = HEADS * SIZE


def rotary_tables(positions: int, pairs: int) -> tuple[Array, Array]:
    angles = np.outer(np.arange(positions), 100.0 ** (-np.arange(pairs) / pairs))
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def decoder(attributes: str = "") -> ModelProto:
    past, present = (f"float[batch,{KV_HEADS},{name},{SIZE}]" for name in ("past", "room"))
    cosines, sines = rotary_tables(600, SIZE // 2)
    widths = {"wq": WIDTH, "wk": KV_HEADS * SIZE, "wv": KV_HEADS * SIZE}
    codes, scales, zeros = quantised(WIDTH, WIDTH)
    return parse(
        f"""(int64[batch,length] ids, int64[batch,total] mask, {past} keys, {past} values)
            => (float[batch,length,{WIDTH}] y, {present} next_keys, {present} next_values) {{
            count = ReduceSum<keepdims=0>(mask, one) end = Sub(count, one) last = Cast<to=6>(end)
            shape = Shape(mask) columns = Gather(shape, second) longest = Cast<to=6>(columns)
            x = Gather(words, ids)
            n = SimplifiedLayerNormalization<axis=-1, epsilon=1e-5>(x, gain)
            q = MatMul(n, wq) k = MatMul(n, wk) v = MatMul(n, wv)
            a, next_keys, next_values = com.microsoft.GroupQueryAttention
                <num_heads={HEADS}, kv_num_heads={KV_HEADS}, do_rotary=1{attributes}>
                (q, k, v, keys, values, last, longest, cosines, sines)
            o = com.microsoft.MatMulNBits<K={WIDTH}, N={WIDTH}, bits=4, block_size=32>
                (a, codes, scales, zeros)
            y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=1e-5>(x, o, gain) }}""",
        opset=21,
        one=[1],
        second=1,
        words=draw(WORDS, WIDTH),
        gain=draw(WIDTH),
        cosines=cosines,
        sines=sines,
        codes=codes,
        scales=scales,
        zeros=zeros,
        **{name: draw(WIDTH, n, seed=ord(name[1])) / 8 for name, n in widths.items()},
    )


def quantised(
    rows: int, depth: int, bits: int = 4, block_size: int = 32, dtype: Any = np.float32
) -> tuple[Array, Array, Array]:
    """Codes, scales and zero points, as MatMulNBits takes them."""
    random, groups = np.random.default_rng([rows, depth]), -(-depth // block_size)
    codes = random.integers(0, 256, (rows, groups, block_size * bits // 8), np.uint8)
    zeros = random.integers(0, 256, (rows, -(-groups * bits // 8)), np.uint8)
    return codes, (draw(rows, groups) / 2**bits / np.sqrt(depth)).astype(dtype), zeros


def tokens(length: int, totals: list[int]) -> Feeds:
    """`length` new tokens, after which the batch's sequences are that long."""
    random = np.random.default_rng([length, *totals])
    mask = np.arange(max(totals)) < np.array(totals)[:, None]
    return {"ids": random.integers(0, WORDS, (len(totals), length)), "mask": mask.astype(np.int64)}


def caches(batch: int, capacity: int, filled: int) -> Feeds:
    """ONNX Runtime gives zeros after the positions in use, so these have them too."""
    in_use = np.arange(capacity)[:, None] < filled
    shape = batch, KV_HEADS, capacity, SIZE
    return {name: draw(*shape, seed=len(name)) * in_use for name in ("keys", "values")}
