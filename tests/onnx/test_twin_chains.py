"""A decoder's step as the twin of NVIDIA's chains, which PoCL's optimiser is apt to miscompile."""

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
def test_idle_work_items_stay_idle(importer, tmp_path, name):
    model = write_decoder(tmp_path, DECODERS[name])
    feed = draw_step(DECODERS[name], "fp32", past=9, sequence=1)
    options = "--precision=fp16", "--option=schedule=mma-emulated"
    outputs = importer.run(model, feed, *options, backend="ClFuse")
    for output, expected in zip(outputs, reference_session(model).run(None, feed), strict=True):
        assert relative_l2(output, expected) < TOLERANCES["fp16"]
