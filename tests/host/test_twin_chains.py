"""A decoder's step as the twin of NVIDIA's chains, which PoCL's optimiser is apt to miscompile."""

import numpy as np
import pytest

from tests.bench.decoder import Decoder, draw_step, write_decoder
from tests.models.accuracy import TOLERANCES, relative_l2
from tests.models.cases import reference_session

# Each has a link that ends with a branch which only some work-items take.
DECODERS = {
    "one head of keys": Decoder(1, 128, 4, 1, 32, 256, 64),
    "heads of 80": Decoder(1, 160, 2, 2, 80, 192, 64),
}


@pytest.mark.parametrize("name", DECODERS)
def test_idle_work_items_stay_idle(host, tmp_path, name):
    model = write_decoder(tmp_path, DECODERS[name])
    feed = draw_step(DECODERS[name], "fp32", past=9, sequence=1)
    options = ["--precision=fp16", "--option=schedule=mma-emulated", "--backend=ClFuse"]
    for key, value in feed.items():
        np.save(tmp_path / f"{key}.npy", value)
        options.append(f"--input={key}={tmp_path / key}.npy")
    host("run", model, *options, "--output-dir", tmp_path)
    for index, expected in enumerate(reference_session(model).run(None, feed)):
        assert relative_l2(np.load(tmp_path / f"output_{index}.npy"), expected) < TOLERANCES["fp16"]
