"""--shape-ranges: no run inside the declared ranges needs a plan."""

import json

import numpy as np
import pytest

from tests.onnx.support import assert_same, draw, expected_outputs, parse

# As Optimum names a decoder's extents.
DECODER = parse(
    """(float[batch,length,4] x, float[batch,past,4] cache, float[batch,total] mask) => (y) {
        all = Concat<axis=1>(cache, x) last = Slice(all, window, end, one)
        seen = Slice(mask, window, end, one) weights = Unsqueeze(seen, two)
        y = Mul(last, weights) }""",
    window=[-100],
    end=[1 << 40],
    one=[1],
    two=[2],
)
STEPS = [(7, 0), (1, 7), (1, 1), (1, 0), (2, 2), (1, 99), (1, 100), (64, 37), (3, 150)]


def decoder(mask_extent):
    model = type(DECODER).FromString(DECODER.SerializeToString())
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = mask_extent
    return model


def step(length, past, batch=1):
    cache, mask = draw(batch, past, 4), draw(batch, past + length)
    return {"x": draw(batch, length, 4), "cache": cache, "mask": mask}


def new_plans(importer, model, feeds, ranges):
    runs = importer.series(model, feeds, "--shape-ranges", ranges)
    for (_, outputs), feed in zip(runs, feeds, strict=True):
        assert_same(outputs, expected_outputs(model, feed))
    return [is_new for is_new, _ in runs]


@pytest.mark.parametrize(
    ("mask_extent", "ranges"),
    [
        ("past + length", "batch=1,length=1:64,past=0:150"),
        ("past + length", "batch=1, length=1:512, past=0:2048"),
        ("past + 1", "batch=1,length=1:64,past=0:150,past + 1=past + length"),
        ("?", "batch=1,length=1:64,past=0:150,mask[1]=past+length:153"),
    ],
)
def test_declared_shapes_need_no_plan_and_others_run(importer, mask_extent, ranges):
    feeds = [step(*each) for each in STEPS] + [step(3, 3, batch=2)]
    assert new_plans(importer, decoder(mask_extent), feeds, ranges) == [False] * len(STEPS) + [True]


def test_declared_plans_are_never_evicted(importer):
    """The table of this Resize is for one size."""
    model = parse("""(float[1,n] x) => (y) { y = Resize<mode="cubic">(x, , , to) }""", to=[1, 5])
    feeds = [{"x": draw(1, n)} for n in [*range(100, 120), *range(2, 61, 2)]]
    assert new_plans(importer, model, feeds, "n=2:60:2") == [True] * 20 + [False] * 30


def test_elements_that_decide_shapes_have_ranges(importer):
    model = parse(
        "(float[9] x, int32[1] count) => (y) { y = Slice(x, first, count) }", first=np.int32([0])
    )
    feeds = [{"x": draw(9), "count": np.int32([n])} for n in range(12)]
    assert not any(new_plans(importer, model, feeds, "count=0:11"))


def test_single_values_give_one_plan(importer):
    ranges = "batch=1,length=3,past=5,total=8"
    result = importer.start(importer.save(DECODER), step(3, 5), "--json", "--shape-ranges", ranges)
    report = json.loads(result.stdout)
    assert (report["declared_plans"], report["runs"][0]["new_plan"]) == (1, False)


@pytest.mark.parametrize(
    ("ranges", "words"),
    [
        ("batch", "'batch' is not NAME=VALUE"),
        ("batch=1,", "'' is not NAME=VALUE"),
        ("batch=1,batch=2", "'batch' is declared twice"),
        ("batch=4:2", "'batch': the range is empty"),
        ("batch=1:4:0", "the step must be at least 1"),
        ("batch=-1:4", "a range is LOW:HIGH"),
        ("batch=1:2:3:4", "a range is LOW:HIGH"),
        ("batch=1:99999999999", "a range is LOW:HIGH"),
        ("total=past+length", "'past' is neither a whole number"),
        ("batch=1,lenght=1:4", "the model has no open extent named 'lenght'"),
        ("lenght=1", "open extents are: 'batch', 'length', 'past', 'total'"),
        ("batch=1,length=1:4,past=0:4", "no range is declared for mask[1], named total"),
        ("batch=1,length=1:4,past=0:4,total=past+1", 'at length=4, past=4: Mul "y"'),
        ("batch=1:9999,length=1:9999,past=0:9999,total=past+length", "more than 1048576 trials"),
    ],
)
def test_bad_ranges_are_refused(importer, ranges, words):
    result = importer.start(importer.save(DECODER), step(1, 1), "--shape-ranges", ranges, status=1)
    assert words in result.stderr


def test_elements_that_decide_no_shape_have_no_range(importer):
    path = importer.save(parse("(int64[2] ids) => (y) { y = Neg(ids) }"))
    result = importer.start(path, {"ids": np.int64([1, 2])}, "--shape-ranges", "ids=3", status=1)
    assert "named 'ids', nor such an input whose elements decide a shape" in result.stderr


def test_ranges_may_need_a_plan_for_each_size(importer):
    """The walk goes downwards, keeps its first plans, and ends among the landmarks."""
    model = parse('(float[1,n] x) => (y) { y = Resize<mode="cubic">(x, , , to) }', to=[1, 5])
    feeds = [{"x": draw(1, n)} for n in [3000, 2745, 2700, 128, 100]]
    assert new_plans(importer, model, feeds, "n=2:3000") == [False, False, True, False, True]


def test_the_plans_have_a_limit(importer):
    text = '(float[a,b,c,d] x) => (y) { y = Resize<mode="cubic">(x, , , to) }'
    path, ranges = importer.save(parse(text, to=[1] * 4)), "a=2:40,b=2:40,c=2:40,d=2:40"
    result = importer.start(path, {"x": draw(2, 2, 2, 2)}, "--shape-ranges", ranges, status=1)
    assert "more than 4096 plans, as an operator" in result.stderr
