"""Continues a text with a Llama-style decoder, whose KV cache never leaves the device.

pip install onnxruntime 'tokenizers<1' 'optimum-onnx[onnxruntime]'
optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct smollm2
python examples/greedy_decoding.py smollm2 "The capital of France is"
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_clfuse as clfuse
from tokenizers import Tokenizer

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}

parser = ArgumentParser(description="Prints the likeliest continuation, token by token.")
parser.add_argument("folder", type=Path, help="with model.onnx and tokenizer.json")
parser.add_argument("prompt")
parser.add_argument("--tokens", type=int, default=32)
arguments = parser.parse_args()

options = ort.SessionOptions()
options.add_provider_for_devices(clfuse.register(), {})
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = ort.InferenceSession(arguments.folder / "model.onnx", options, enable_fallback=False)
tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))

device = clfuse.tensor_device()
pasts = [each for each in session.get_inputs() if each.name.startswith("past_key_values")]
presents = [past.name.replace("past_key_values", "present") for past in pasts]
cache = [
    ort.OrtValue.ortvalue_from_shape_and_type(
        [1, past.shape[1], 0, past.shape[3]], TYPES[past.type], *device
    )
    for past in pasts
]

tokens = tokenizer.encode(arguments.prompt).ids
cached = 0
binding = session.io_binding()
for _ in range(arguments.tokens):
    binding.bind_cpu_input("input_ids", np.array([tokens[cached:]]))
    binding.bind_cpu_input("position_ids", np.arange(cached, len(tokens))[None])
    binding.bind_cpu_input("attention_mask", np.ones((1, len(tokens)), np.int64))
    # An output is bound again for each run, or that would reuse the last one's tensor and shape.
    binding.bind_output("logits")
    for past, present, value in zip(pasts, presents, cache, strict=True):
        binding.bind_ortvalue_input(past.name, value)
        binding.bind_output(present, *device)
    session.run_with_iobinding(binding)
    logits, *cache = binding.get_outputs()
    cached = len(tokens)
    tokens.append(int(logits.numpy()[0, -1].argmax()))

print(tokenizer.decode(tokens))
