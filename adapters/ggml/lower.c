#include "adapters/ggml/lower.h"

#include "adapters/ggml/operators/operator.h"

RunInput sizes_as_input(const Reading *reading)
{
    int64_t count = (int64_t)reading->count * SIZES_PER_TENSOR;
    return (RunInput){{CLF_TYPE_INT64, 1, .shape = {count}},
                      reading->sizes,
                      .decides_shapes = true,
                      .lists_extents = true};
}

static Lowering *find_lowering(enum ggml_op op)
{
    static Lowering *const *const tables[] = {elementwise_operators, expert_operators,
                                              movement_operators,    product_operators,
                                              row_operators,         rotary_operators};
    for (size_t i = 0; op < GGML_OP_COUNT && i < COUNT_OF(tables); i++)
        if (tables[i][op]) return tables[i][op];
    return NULL;
}

static void lower_operator(Memory *memory, int32_t index)
{
    Values *values = memory->values;
    const TensorRecord *record = &memory->structure.tensors[index];
    Lowering *lower = find_lowering(record->op);
    values->name = memory->structure.names[index];
    if (!lower) REFUSE(values, "its operator is not supported");
    Value *result = lower(values, &(Operation){memory, record, shape_of(memory, index)});
    write_cells(memory, index,
                result->type == CLF_TYPE_UINT8 ? result : encode(values, result, record->type));
}

static clf_status lower_all(void *context, clf_error *error)
{
    Memory *memory = context;
    Values *values = memory->values;
    size_t count = memory->structure.count, input_count = 0, output_count = 0;
    const TensorRecord *tensors = memory->structure.tensors;
    Value **outputs = memory->contents = ARENA_NEW(values->arena, Value *, count);
    Value **inputs = memory->inputs = ARENA_NEW(values->arena, Value *, count);
    for (size_t i = 0; i < count; i++)
        if (tensors[i].op) lower_operator(memory, (int32_t)i);
    for (size_t i = 0; i < count; i++) {
        // A root that is overwritten and never read becomes an input of no bytes. At its full size
        // it would overlap its own output, which would then go through a copy.
        if (tensors[i].is_input)
            inputs[input_count++] =
                inputs[i] ? inputs[i] : add_input(values, CLF_TYPE_UINT8, SHAPE(size_fixed(0)));
        if (tensors[i].is_output) outputs[output_count++] = outputs[i];
    }
    return build_graph(values, inputs, input_count, outputs, output_count, error);
}

clf_status lower_structure(const Backend *backend, Structure structure, const RunInput *sizes,
                           LoweredGraph *out_lowered, clf_error *error)
{
    Arena scratch = {0};
    *out_lowered = (LoweredGraph){0};
    Symbols symbols = symbols_start(&scratch);
    Values values = {&scratch, &symbols, out_lowered, .repeats.arena = &scratch};
    Memory memory = {&values, structure, sizes, backend->device->kind == CLF_DEVICE_CPU};
    clf_status status = arena_run(&scratch, lower_all, &memory, error);
    if (status != CLF_OK && values.name && *values.name) error_prefix(error, "%s", values.name);
    arena_release(&scratch);
    if (status != CLF_OK) lowered_graph_release(out_lowered);
    return status;
}
