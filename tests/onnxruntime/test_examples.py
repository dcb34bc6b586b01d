"""The examples for the provider, and the real models through it."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.bench.decoder import DECODERS, draw_step, write_decoder
from tests.conftest import ROOT
from tests.models.cases import Cache, reference_session
from tests.models.check import check_provider
from tests.models.host import Host
from tests.models.provider import package_parent
from tests.models.test_models import EXPORTS
from tests.onnx.support import draw


@pytest.mark.slow
@pytest.mark.parametrize("export", EXPORTS)
def test_model(host, export):
    verdict = check_provider(Host(host.path), Cache(), export, 1, "fp32")
    assert not verdict.faults, verdict


def embed_on_the_cpu(text):
    """One sentence alone, so that there is no padding to get wrong."""
    repository = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_padding()
    ids = np.array([tokenizer.encode(text).ids])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    (tokens,) = reference_session(hf_hub_download(repository, "onnx/model.onnx")).run(None, feed)
    mean = tokens[0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def test_sentence_embeddings(python):
    query, near, far = "a pet", "The dog sleeps on the sofa all day.", "Interest rates rose."
    lines = python("examples/sentence_embeddings.py", query, far, near).stdout.splitlines()
    cosines, sentences = zip(*(line.split(maxsplit=1) for line in lines), strict=True)
    assert sentences == (near, far)
    expected = [embed_on_the_cpu(query) @ embed_on_the_cpu(each) for each in sentences]
    np.testing.assert_allclose(list(map(float, cosines)), expected, atol=1e-4)


def test_greedy_decoding(python, tmp_path):
    """The CPU provider gives the expected tokens, from the whole text each time and no cache."""
    sizes = replace(DECODERS["tiny"], layers=1)
    reference = reference_session(write_decoder(tmp_path, sizes))
    tokenizer = Tokenizer(models.WordLevel({str(n): n for n in range(sizes.vocabulary)}, "0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    tokens = [17, 4, 99]
    printed = python("examples/greedy_decoding.py", tmp_path, "17 4 99", "--tokens", 8).stdout
    for _ in range(8):
        feed = draw_step(sizes, "fp32", past=0, sequence=len(tokens))
        (logits,) = reference.run(["logits"], feed | {"input_ids": np.array([tokens])})
        tokens.append(logits[0, -1].argmax())
    assert list(map(int, printed.split())) == tokens
    assert len(set(tokens)) > 6


# Ray listens on every interface and looks for cloud metadata services, so it gets a network of its
# own that has only loopback.
ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh")

READ_RESULTS = """import sys, numpy, pyarrow.parquet, ray.data
table = pyarrow.parquet.read_table(sys.argv[1])
numpy.savez(sys.argv[2], **{name: table[name].to_pylist() for name in table.column_names})"""


@pytest.mark.slow
def test_ray_uses_every_device(execute, build, tmp_path_factory):
    if execute(*ISOLATED, "true", status=None).returncode:
        pytest.skip("needs a network namespace, and the ip command")
    directory = tmp_path_factory.mktemp("r")  # short, since Ray puts sockets there
    (directory / "rows").mkdir()
    images = draw(16, 32, 1, 8, 8)
    for index, part in enumerate(images):
        np.save(directory / "rows" / f"{index}.npy", part)
    (directory / "ray_bootstrap_config.yaml").write_text("{}")  # with it, Ray asks no cloud
    model = ROOT / "demo/digits.onnx"
    execute(
        *(*ISOLATED, sys.executable, "examples/ray_batches.py", model),
        *(directory / "rows", directory / "results", "--batch", 32),
        PYTHONPATH=package_parent(build),
        POCL_DEVICES="pthread pthread",
        HOME=directory,
        TMPDIR=directory,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0,  # on any system, this means loopback
        RAY_USAGE_STATS_ENABLED=0,
    )
    execute(*ISOLATED, sys.executable, "-c", READ_RESULTS, directory / "results", directory / "all")

    results = np.load(directory / "all.npz")
    rows = results["data"].astype(np.float32).reshape(-1, 1, 8, 8)
    assert sorted(map(bytes, rows)) == sorted(map(bytes, images.reshape(rows.shape)))
    (expected,) = reference_session(model).run(None, {"image": rows})
    np.testing.assert_allclose(results["output"], expected, atol=2e-5)
    assert {0, 1} <= set(results["device"])
