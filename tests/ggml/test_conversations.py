"""A small drawn Llama in llama.cpp's library, against the CPU backend's logits."""

import subprocess

import gguf
import numpy as np
import pytest

from tests.ggml.conftest import built
from tests.ggml.library import LLAMA, build_converse

LAYERS, WIDTH, HEADS, KV_WIDTH, HIDDEN, VOCABULARY = 2, 128, 2, 64, 256, 256
MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KV_WIDTH, WIDTH),
    "attn_v": (KV_WIDTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}
slow = pytest.mark.slow


def save(writer, seed, shapes):
    random = np.random.default_rng(seed)
    for name, shape in shapes.items():
        matrix = (random.normal(size=shape) / shape[-1] ** 0.5).astype(np.float16)
        writer.add_tensor(name, matrix if len(shape) == 2 else np.ones(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def draw_model(path, seed):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(1024)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS * KV_WIDTH // WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")
    each = MATRICES | {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,)}
    shapes = {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in each.items()}
    shapes |= {"token_embd": (VOCABULARY, WIDTH), "output_norm": (WIDTH,)}
    # Llama 3 divides its rotary frequencies by these.
    writer.add_tensor("rope_freqs.weight", np.linspace(1, 8, WIDTH // HEADS // 2, dtype=np.float32))
    save(writer, seed, {f"{name}.weight": shape for name, shape in shapes.items()})


def draw_adapter(path):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", 8)
    parts = {"a": (8, WIDTH), "b": (WIDTH, 8)}
    save(writer, 2, {f"blk.1.attn_output.weight.lora_{x}": shape for x, shape in parts.items()})


@pytest.fixture(scope="module")
def converse(environment, tmp_path_factory):
    """Returns the square error of the worst token's logits, over their square, and our log."""
    folder, libraries = tmp_path_factory.mktemp("llama"), built(LLAMA / "bin/libllama.so").parent
    draw_model(folder / "model.gguf", 0)
    draw_model(folder / "other.gguf", 1)
    draw_adapter(folder / "adapter.gguf")
    (folder / "libggml-cpu.so").symlink_to(libraries / "libggml-cpu.so")
    build_converse(LLAMA, folder)
    without = {key: value for key, value in environment.items() if key != "GGML_BACKEND_PATH"}

    def run(scenario, argument, env):
        command = [folder / "converse", scenario, "model.gguf", argument]
        result = subprocess.run(command, env=env, cwd=folder, capture_output=True)
        log = result.stderr.decode()
        assert result.returncode == 0, log[-2000:]
        return np.frombuffer(result.stdout, np.float32).reshape(-1, VOCABULARY), log

    def compare(scenario, argument):
        (ours, log), (cpu, _) = (run(scenario, argument, each) for each in (environment, without))
        assert "a plan for the graph" in log
        return (((ours - cpu) ** 2).sum(axis=1) / (cpu**2).sum(axis=1)).max(), log

    return compare


# Where an element of the cache lies near the border of two codes, the backends may differ in it.
@pytest.mark.parametrize(
    ("cache", "limit"),
    [
        ("f16", 1e-5),
        *(pytest.param(each, 1e-5, marks=slow) for each in ("f32", "transposed")),
        *(pytest.param(each, 1e-3, marks=slow) for each in ("bf16", "q8_0")),
        *(
            pytest.param(each, 1e-2, marks=slow)
            for each in ("q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl")
        ),
    ],
)
def test_a_conversation_can_be_saved_restored_and_shifted(converse, cache, limit):
    error, log = converse("state", cache)
    assert error < limit
    assert "splits = 2," in log


@pytest.mark.parametrize(
    ("scenario", "argument"),
    [
        ("threads", "other.gguf"),
        pytest.param("offload", "2", marks=slow),
        pytest.param("lora", "adapter.gguf", marks=slow),
    ],
)
def test_logits_are_the_cpus(converse, scenario, argument):
    assert converse(scenario, argument)[0] < 1e-5


@slow
def test_a_long_prompt_leaves_no_plan_to_make_after_it(converse):
    error, log = converse("long", "")
    assert error < 1e-5
    assert "a plan for the graph" not in log.split("the prompt is read")[1]
