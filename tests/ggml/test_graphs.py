"""Buffers and whole graphs, through ggml's own interface and against NumPy."""

import numpy as np
import pytest

from tests.ggml.library import COMPUTE, TYPES, WEIGHTS


def whole_numbers(seed, *shape, dtype=np.float32):
    """Their products and sums are exact."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


class Product:
    """x times the transpose of a weight, which is large enough to be kept in a file."""

    def __init__(self, ggml):
        self.ggml, self.x = ggml, whole_numbers(0, 2, 256)
        self.matrix = whole_numbers(1, 160, 256, dtype=np.float16)
        model, context = ggml.context(), ggml.context()
        self.weight = ggml.tensor_like(model, self.matrix)
        self.buffer = ggml.allocate(model)
        x = ggml.tensor_like(context, self.x)
        self.y = ggml.mul_mat(context, self.weight, x)
        self.graph = ggml.graph_of(context, self.y)
        ggml.allocate(context)
        ggml.write(x, self.x)

    def check(self):
        expected = self.x @ self.matrix.T
        self.ggml.run(self.graph)
        assert (self.ggml.read(self.y, expected) == expected).all()
        assert (self.ggml.read(self.weight, self.matrix) == self.matrix).all()


@pytest.mark.parametrize("source", ["memory", "a mapped file", "before the usage is set"])
def test_a_weight_reads_back_and_can_be_written_again(ggml, tmp_path, source):
    product = Product(ggml)
    given = product.matrix.copy()
    if source == "a mapped file":
        np.save(tmp_path / "a weight.npy", given)
        given = np.load(tmp_path / "a weight.npy", mmap_mode="r")
    if source != "before the usage is set":
        ggml.backend_buffer_set_usage(product.buffer, WEIGHTS)
    ggml.write(product.weight, given)
    ggml.backend_buffer_set_usage(product.buffer, WEIGHTS)
    del given
    product.check()

    product.matrix[7] = 3
    ggml.write(product.weight, product.matrix[7], 7 * product.matrix[0].nbytes)
    product.check()
    product.matrix = -product.matrix
    ggml.write(product.weight, product.matrix)
    product.check()
    ggml.backend_buffer_free(product.buffer)


def test_a_model_file_that_has_changed_fails_the_run(ggml, tmp_path):
    product, path = Product(ggml), tmp_path / "weight.npy"
    np.save(path, product.matrix)
    ggml.backend_buffer_set_usage(product.buffer, WEIGHTS)
    ggml.write(product.weight, np.load(path, mmap_mode="r"))
    path.write_bytes(b"")
    with pytest.raises(AssertionError, match="load the model again"):
        ggml.run(product.graph)
    assert np.isnan(ggml.read(product.weight, product.matrix)).all()
    with pytest.raises(AssertionError, match="earlier work has failed"):
        ggml.run(product.graph)


def test_a_model_file_that_is_replaced_or_deleted_lives_on(ggml, tmp_path):
    product, path = Product(ggml), tmp_path / "weight.npy"
    np.save(path, product.matrix)
    ggml.backend_buffer_set_usage(product.buffer, WEIGHTS)
    ggml.write(product.weight, np.load(path, mmap_mode="r"))
    path.unlink()
    np.save(path, -product.matrix)
    product.check()


def test_caches_that_are_rewritten_take_turns_with_one_plan(ggml):
    """As in a context shift."""
    context, kept = ggml.context(), whole_numbers(9, 3, 16, 16)
    caches = [ggml.tensor_like(context, each) for each in kept]
    turned = [ggml.cont(context, ggml.transpose(context, cache)) for cache in caches]
    written = [ggml.cpy(context, *pair) for pair in zip(turned, caches, strict=True)]
    ggml.allocate(context)
    for cache, each in zip(caches, kept, strict=True):
        ggml.write(cache, each)
    plans = len(ggml.plans())
    ggml.run(ggml.graph_of(context, *written))
    for cache, each in zip(caches, kept, strict=True):
        assert (ggml.read(cache, each) == each.T).all()
    assert len(ggml.plans()) == plans + 1
    assert ": 1 kernels" in ggml.plans()[-1]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_experts_are_read_where_they_lie(ggml, dtype):
    experts, x = whole_numbers(4, 4, 256, 256, dtype=dtype), whole_numbers(5, 5, 1, 256)
    ids = np.random.default_rng(6).integers(-1, 4, (5, 2), np.int32)
    model, context = ggml.context(), ggml.context()
    tensors = [ggml.tensor_like(*each) for each in ((model, experts), (context, x), (context, ids))]
    y = ggml.mul_mat_id(context, *tensors)
    ggml.backend_buffer_set_usage(ggml.allocate(model), WEIGHTS)
    ggml.allocate(context)
    for tensor, array in zip(tensors, (experts, x, ids), strict=True):
        ggml.write(tensor, array)
    ggml.run(ggml.graph_of(context, y))
    expected = np.einsum("tenk,tk->ten", experts[ids], x[:, 0]) * (ids >= 0)[..., None]
    assert (ggml.read(y, expected) == expected).all()
    assert f"{experts.nbytes / 2**20} MiB of weights and 0.0 MiB of scratch" in ggml.plans()[-1]


@pytest.mark.parametrize(("experts", "fits"), [(128, True), (1 << 20, False)])
def test_only_tensors_that_are_stored_must_fit(ggml, experts, fits):
    """The experts that 8,192 tokens choose would take 192 GiB, if they were gathered."""
    context = ggml.context()
    weights = ggml.new_tensor_3d(context, TYPES[np.float16], 2048, 768, experts)
    x = ggml.new_tensor_3d(context, TYPES[np.float32], 2048, 1, 8192)
    chosen = ggml.new_tensor_2d(context, TYPES[np.int32], 8, 8192)
    product = ggml.mul_mat_id(context, weights, x, chosen)
    assert ggml.backend_supports_op(ggml.backend, product) == fits


def test_one_plan_serves_every_length_and_offset(ggml):
    """As whisper.cpp keeps its values: transposed, and copied into a view at the next position."""
    kept, state = np.zeros((8, 64), np.float32), ggml.context()
    cache = ggml.tensor_like(state, kept)
    ggml.backend_buffer_clear(ggml.allocate(state), 0)
    past, plans = 0, []
    for count in (17, 2, 3, 5, 2, 7, 4):
        context, new = ggml.context(), whole_numbers(past, count, 8)
        rows = ggml.tensor_like(context, new)
        target = ggml.view_2d(context, cache, count, 8, kept[0].nbytes, past * kept.itemsize)
        stored = ggml.cpy(context, ggml.transpose(context, rows), target)
        kept[:, past : past + count] = new.T
        past += count
        sums = ggml.sum_rows(context, ggml.view_2d(context, cache, past, 8, kept[0].nbytes, 0))
        ggml.allocate(context)
        ggml.write(rows, new)
        ggml.run(ggml.graph_of(context, stored, sums))
        assert (ggml.read(sums, kept[:, 0]) == kept.sum(axis=1)).all()
        assert (ggml.read(cache, kept) == kept).all()
        plans.append(len(ggml.plans()))
    assert plans[0] < plans[1] == plans[-1]


def test_the_caches_of_several_layers_in_one_tensor_are_not_copied(ggml):
    kept, context = whole_numbers(7, 3, 4096, 32), ggml.context()
    cache, results = ggml.tensor_like(context, kept), []
    row = ggml.view_1d(context, ggml.tensor_like(context, kept[0, 0]), 32, 0)
    for layer in range(3):
        start = layer * kept[0].nbytes
        target = ggml.view_1d(context, cache, 32, start + 2 * kept[0, 0].nbytes)
        results.append(ggml.cpy(context, row, target))
        seen = ggml.view_2d(context, cache, 32, 32, kept[0, 0].nbytes, start)
        row = ggml.sum_rows(context, seen)
        results.append(row)
    ggml.backend_buffer_clear(ggml.allocate(context), 0)
    ggml.write(cache, kept)
    ggml.run(ggml.graph_of(context, *results))
    expected = 0
    for layer in kept:
        layer[2] = expected
        expected = layer[:32].sum(axis=1)
    assert (ggml.read(cache, kept) == kept).all()
    assert (ggml.read(row, expected) == expected).all()
    assert "0.0 MiB of scratch" in ggml.plans()[-1]


def test_a_result_may_take_the_memory_of_an_input(ggml):
    context, x = ggml.context(), whole_numbers(2, 32, 32)
    given = ggml.tensor_like(context, x)
    ggml.set_input(given)
    first = ggml.cont(context, ggml.transpose(context, given))
    result = ggml.mul_mat(context, first, first)
    graph = ggml.graph_of(context, result)
    ggml.gallocr_alloc_graph(ggml.gallocr_new(ggml.buffer_type), graph)
    assert ggml.get_data(result) == ggml.get_data(given)
    ggml.write(given, x)
    ggml.run(graph)
    assert (ggml.read(result, x) == x.T @ x).all()


def test_fills_and_writes_of_any_size_arrive_in_order(ggml):
    context, kept = ggml.context(), np.full(3 << 18, 0x07070707, np.int32)
    tensor = ggml.tensor_like(context, kept)
    ggml.backend_buffer_clear(ggml.allocate(context), 7)
    random = np.random.default_rng(8)
    for number in range(200):
        start, count = int(random.integers(len(kept) // 2)), int(2 ** random.uniform(0, 18))
        part = kept[start : start + count]
        if number % 7:
            part[:] = random.integers(1 << 30, size=count)
            for first, half in zip((0, count // 2), np.split(part, [count // 2]), strict=True):
                ggml.write(tensor, half.copy(), 4 * (start + first))
        else:
            part.view(np.uint8)[:] = number
            ggml.backend_tensor_memset(tensor, number, 4 * start, part.nbytes)
    assert (ggml.read(tensor, kept) == kept).all()


def test_a_row_outside_the_cache_spoils_the_results_and_fails_the_next_run(ggml):
    context, rows = ggml.context(), whole_numbers(3, 2, 8)
    cache, new = ggml.tensor_like(context, rows), ggml.tensor_like(context, rows)
    places = ggml.tensor_like(context, np.zeros(2, np.int64))
    graph = ggml.graph_of(context, ggml.set_rows(context, cache, new, places))
    ggml.allocate(context)
    ggml.write(new, rows)
    ggml.write(places, np.array([0, 2], np.int64))
    assert ggml.backend_graph_compute(ggml.backend, graph) != 0  # a first run is waited for
    assert ggml.backend_graph_compute_async(ggml.backend, graph) == 0
    assert np.isnan(ggml.read(cache, rows)).all()
    assert "out of range" in ggml.log[-1]
    ggml.write(places, np.array([1, 0], np.int64))
    assert ggml.backend_graph_compute(ggml.backend, graph) != 0
    ggml.run(graph)
    assert (ggml.read(cache, rows) == rows[::-1]).all()


def test_a_cache_that_cannot_be_written_fails_the_run_and_not_the_scheduler(ggml):
    q4_k, state, context = 12, ggml.context(), ggml.context()
    cache = ggml.new_tensor_2d(state, q4_k, 256, 4)
    ggml.allocate(state)
    rows = ggml.tensor_like(context, np.zeros((1, 256), np.float32))
    places = ggml.tensor_like(context, np.zeros(1, np.int64))
    elsewhere = ggml.set_rows(context, ggml.dup_tensor(context, cache), rows, places)
    written = ggml.set_rows(context, cache, rows, places)
    assert not ggml.backend_supports_op(ggml.backend, elsewhere)
    assert ggml.backend_supports_op(ggml.backend, written)
    ggml.allocate(context)
    with pytest.raises(AssertionError, match="can be encoded"):
        ggml.run(ggml.graph_of(context, written))


def test_a_kv_cache_of_a_type_that_we_lack_is_refused_at_once(ggml):
    q8_1, context = 9, ggml.context()
    ggml.set_name(ggml.new_tensor_2d(context, q8_1, 64, 4), b"cache_k_l0")
    assert not ggml.backend_alloc_ctx_tensors(context, ggml.backend)
    assert any("KV cache of q8_1" in line for line in ggml.log[-3:])


def test_buffers_that_do_not_fit_together_are_refused(ggml):
    size, buffers = ggml.backend_buft_get_max_size(ggml.buffer_type), []
    memory = np.zeros(2, np.uint64)
    ggml.backend_dev_memory(ggml.device, memory.ctypes.data, memory[1:].ctypes.data)
    free = int(memory[0])
    for _ in range(free // size + 1):
        buffers.append(ggml.backend_buft_alloc_buffer(ggml.buffer_type, size))
    for buffer in buffers:
        ggml.backend_buffer_free(buffer)
    assert buffers[0]
    assert not buffers[-1]
    assert "cannot allocate" in ggml.log[-1]
    ggml.backend_dev_memory(ggml.device, memory.ctypes.data, memory[1:].ctypes.data)
    assert memory[0] == free


def test_a_compute_buffer_that_was_cleared_takes_results(ggml):
    context, x = ggml.context(), whole_numbers(10, 4, 8)
    tensor, unwritten = ggml.tensor_like(context, x), ggml.tensor_like(context, x[0])
    y = ggml.sqr(context, tensor)
    buffer = ggml.allocate(context)
    ggml.backend_buffer_set_usage(buffer, COMPUTE)
    ggml.backend_buffer_clear(buffer, 0)
    ggml.write(tensor, x)
    ggml.run(ggml.graph_of(context, y))
    assert (ggml.read(y, x) == x * x).all()
    assert not ggml.read(unwritten, x[0]).any()
