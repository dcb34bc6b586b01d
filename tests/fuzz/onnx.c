// Reads the input as an ONNX tensor and as a model, which is then lowered and planned.
#include "adapters/onnx/lower.h"
#include "adapters/onnx/reader/file.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/planner.h"

#include <clfuse/rules.h>

enum { MAX_READ_BYTES = 1 << 12 };

static RunInput draw_input(const OnnxTensor *declared, Random *random, Arena *arena)
{
    RunInput input = {{onnx_layer_type(declared->type), (uint32_t)max_of(declared->rank, 0)}};
    clf_tensor_info *info = &input.info;
    uint32_t *places = ARENA_NEW(arena, uint32_t, CLF_MAX_RANK);
    for (uint32_t axis = 0; axis < info->rank && axis < CLF_MAX_RANK; axis++) {
        bool is_open = declared->shape[axis] == CLF_UNKNOWN_EXTENT;
        info->shape[axis] = is_open ? random_between(random, 0, 5) : declared->shape[axis];
        info->varying |= (uint32_t)is_open << axis;
        // Equal extents share a given value.
        if (is_open && info->shape[axis] > 1) places[axis] = (uint32_t)info->shape[axis] - 1;
    }
    input.places = places;
    if (random_between(random, 0, 1)) input.place_count = (size_t)min_of(info->rank, CLF_MAX_RANK);
    if (clf_check_tensor_info(info, NULL) == CLF_OK && clf_tensor_bytes(info) <= MAX_READ_BYTES)
        input.data = arena_allocate(arena, clf_tensor_bytes(info), 1);
    return input;
}

static void lower_and_plan(const OnnxModel *model, Random *random, Arena *arena)
{
    OnnxTensors declared = onnx_model_graph(model)->inputs;
    RunInput *inputs = ARENA_NEW(arena, RunInput, declared.count);
    for (size_t i = 0; i < declared.count; i++)
        inputs[i] = draw_input(&declared.items[i], random, arena);
    LoweredGraph lowered;
    clf_error error;
    if (onnx_lower(model, inputs, (OnnxListener){0}, &lowered, &error) != CLF_OK) return;
    if (clf_check_graph(lowered.graph, &error)) finding("it was lowered, but: %s", error.message);
    plan_anywhere(lowered.graph, (uint8_t)random_bits(random));
    lowered_graph_release(&lowered);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_weights;
    if (!has_weights) has_weights = scratch_write("weights", (char[256]){1}, 256);
    const char *path = scratch_write("model.onnx", data, size);
    Arena arena = {0};
    clf_error error;
    OnnxTensor tensor;
    onnx_read_tensor(path, &arena, &tensor, &error);

    OnnxModel *model;
    if (onnx_read_model(path, (OnnxFed){0}, &model, &error) == CLF_OK) {
        const OnnxGraph *copy; // which reads every byte that the model points to
        EXPECT(onnx_graph_copy(&arena, onnx_model_graph(model), &copy, &error) == CLF_OK);
        onnx_model_check(model, (OnnxListener){0}, &error);
        lower_and_plan(model, &(Random){hash_bytes(data, size, 0)}, &arena);
    }
    onnx_model_destroy(model);
    arena_release(&arena);
    return 0;
}
