"""GGUF files with Llama's shapes and drawn weights. All matrices but routers have one type."""

import math
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

DEVIATION = 0.02  # of the weights
EPSILON, ROTARY_BASE = 1e-5, 500000.0
POOL_BYTES = 16 << 20  # of drawn blocks, from which tensors are cut at random places


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    vocabulary: int
    is_tied: bool
    experts: int = 0  # of a mixture, each of which is `hidden` wide
    experts_used: int = 0

    def tensors(self) -> dict[str, tuple[int, ...]]:
        width, keys = self.width, self.width // self.heads * self.key_heads
        layer = {
            "attn_norm": (width,),
            "attn_q": (width, width),
            "attn_k": (keys, width),
            "attn_v": (keys, width),
            "attn_output": (width, width),
            "ffn_norm": (width,),
            "ffn_gate": (self.hidden, width),
            "ffn_up": (self.hidden, width),
            "ffn_down": (width, self.hidden),
        }
        if self.experts:
            for name in ("ffn_gate", "ffn_up", "ffn_down"):
                layer[f"{name}_exps"] = (self.experts, *layer.pop(name))
            layer["ffn_gate_inp"] = (self.experts, width)
        rest = {"token_embd": (self.vocabulary, width), "output_norm": (width,)}
        if not self.is_tied:
            rest["output"] = (self.vocabulary, width)
        return rest | {f"blk.{i}.{name}": layer[name] for i in range(self.layers) for name in layer}


SHAPES = {
    "tiny": Shape(2, 256, 512, 4, 2, 256, is_tied=True),
    "1b": Shape(16, 2048, 8192, 32, 8, 128256, is_tied=True),
    "8b": Shape(32, 4096, 14336, 32, 8, 128256, is_tied=False),
    # A sixth of the layers of Qwen3-30B-A3B, as far as their experts go.
    "moe": Shape(8, 2048, 768, 16, 4, 32000, is_tied=True, experts=128, experts_used=8),
}


def shape_of(name: str) -> Shape:
    return SHAPES[name.partition("-")[0]]


def draw_blocks(kind: gguf.GGMLQuantizationType, random: np.random.Generator) -> NDArray[np.uint8]:
    """Their values have a mean near 0, and about the deviation."""

    def as_halves(values: NDArray[np.float64]) -> NDArray[np.uint8]:
        return values.astype(np.float16).reshape(-1, 1).view(np.uint8)

    size = gguf.GGML_QUANT_SIZES[kind][1]
    count = POOL_BYTES // size
    if kind == gguf.GGMLQuantizationType.F16:
        return as_halves(random.normal(0, DEVIATION, count))
    blocks = random.integers(0, 256, (count, size), np.uint8)
    scales = random.uniform(0.8, 1.2, count) * DEVIATION / 4.6  # the deviation of four drawn bits
    if kind == gguf.GGMLQuantizationType.Q4_0:
        blocks[:, :2] = as_halves(scales * random.choice([-1, 1], count))
        return blocks
    # Q4_K. A group's minimum takes the six bits of its scale, which centres it.
    scales /= 36.5  # the root mean square of six drawn bits
    blocks[:, :2], blocks[:, 2:4] = as_halves(scales), as_halves(7.5 * scales)
    blocks[:, 8:12] = blocks[:, 4:8]
    blocks[:, 12:16] = (blocks[:, 12:16] & 15) * 17
    return blocks


def write_model(name: str, path: Path) -> None:
    """The name is a shape and a type: 1b-q4_0, 8b-q4_k or tiny-f16."""
    shape, kind = shape_of(name), gguf.GGMLQuantizationType[name.partition("-")[2].upper()]
    random = np.random.default_rng(0)
    pool = draw_blocks(kind, random)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(131072)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.experts_used)
    writer.add_rope_freq_base(ROTARY_BASE)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")
    for tensor, extents in shape.tensors().items():
        if len(extents) == 1:
            writer.add_tensor(f"{tensor}.weight", np.ones(extents, np.float32))
            continue
        if tensor.endswith("ffn_gate_inp"):
            router = random.normal(0, DEVIATION, extents).astype(np.float32)
            writer.add_tensor(f"{tensor}.weight", router)
            continue
        count, run = math.prod(extents) // gguf.GGML_QUANT_SIZES[kind][0], len(pool) // 2
        starts = random.integers(run, size=math.ceil(count / run))
        blocks = np.concatenate([pool[start : start + run] for start in starts])[:count]
        writer.add_tensor(f"{tensor}.weight", blocks.reshape(*extents[:-1], -1), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
