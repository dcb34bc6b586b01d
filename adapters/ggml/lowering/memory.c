#include "adapters/ggml/lowering/memory.h"

enum { RANK = GGML_MAX_DIMS };

// In cells, and with the outermost axis first.
typedef struct {
    SizedShape shape;
    Size strides[RANK], offset;
} View;

// A view as a box in its root, when that is taken to have the shape `whole`.
typedef struct {
    SizedShape whole, count;
    Size begin[RANK + 1];
    SizedShape stored;    // the view's own extents, in the order in which they lie
    uint32_t order[RANK]; // the view's axis at each place of that
    uint32_t inverse[RANK];
    bool is_whole;
} Box;

static Size size_of(Memory *memory, int32_t tensor, int which)
{
    const RunInput *sizes = memory->sizes;
    size_t index = (size_t)tensor * SIZES_PER_TENSOR + (size_t)which;
    return input_size(memory->values, sizes, sizes->info.rank + index,
                      run_input_element(sizes, index));
}

SizedShape shape_of(Memory *memory, int32_t tensor)
{
    SizedShape shape = {RANK};
    for (int axis = 0; axis < RANK; axis++)
        shape.extents[RANK - 1 - axis] =
            size_extent(memory->values->symbols, size_of(memory, tensor, EXTENTS + axis));
    return shape;
}

static View view_of(Memory *memory, int32_t tensor)
{
    Values *values = memory->values;
    const TensorRecord *tensors = memory->structure.tensors, *record = &tensors[tensor];
    Encoding encoding = encoding_of(record->type);
    if (!encoding.cell || record->type != tensors[record->root].type)
        REFUSE(values, "type %d is not supported", record->type);
    View view = {shape_of(memory, tensor), .offset = size_of(memory, tensor, OFFSET)};
    for (int axis = 0; axis < RANK; axis++) {
        view.strides[RANK - 1 - axis] = size_of(memory, tensor, STRIDES + axis);
        if (!view.shape.extents[axis].value) REFUSE(values, "a source is empty");
    }
    if (!encoding.has_blocks) return view;
    clf_block_size block = clf_block_format_size(encoding.format);
    Size *row = &view.shape.extents[RANK - 1], elements = size_fixed(block.elements);
    if (size_pin(values->symbols, view.strides[RANK - 1]) != block.bytes ||
        size_pin(values->symbols, size_remainder(values->symbols, *row, elements)))
        REFUSE(values, "a row is not whole blocks, side by side");
    *row = size_scale(values->symbols, size_divide(values->symbols, *row, elements), block.bytes);
    view.strides[RANK - 1] = ONE;
    return view;
}

// From the root's first cell to its last, with any gaps: the scheduler's copy of a view is a root
// with that view's strides.
static Size count_cells(Values *values, const View *root)
{
    Symbols *symbols = values->symbols;
    Size count = ONE;
    for (int axis = RANK; axis--;) {
        Size extent = root->shape.extents[axis], stride = root->strides[axis];
        if (extent.value == 1) continue;
        count = happen_to_equal(values, stride, count)
                    ? size_multiply(symbols, count, extent)
                    : size_add(symbols, count,
                               size_multiply(symbols, stride, size_offset(symbols, extent, -1)));
    }
    return count;
}

// By falling stride. Axes of one cell stay where they are. Any order would be right if the strides
// then nest, so this needs no guard.
static void order_axes(const View *view, Box *box)
{
    const Size *extents = view->shape.extents;
    uint32_t *order = box->order;
    for (uint32_t i = 0; i < RANK; i++) order[i] = i;
    for (uint32_t i = 0; i < RANK; i++)
        for (uint32_t j = i + 1; j < RANK; j++) {
            uint32_t a = order[i], b = order[j];
            if (extents[a].value == 1 || extents[b].value == 1 ||
                view->strides[a].value >= view->strides[b].value)
                continue;
            order[i] = b;
            order[j] = a;
        }
    box->stored.rank = RANK;
    for (uint32_t i = 0; i < RANK; i++) {
        box->inverse[order[i]] = i;
        box->stored.extents[i] = extents[order[i]];
    }
}

// Adds an axis of `count` steps of `stride`, inside one step of `outer`. It takes its share of the
// offset.
static bool nest_axis(Values *values, Box *box, Size outer, Size stride, Size count, Size *offset)
{
    Symbols *symbols = values->symbols;
    if (stride.value <= 0 || outer.value % stride.value) return false;
    size_pin(symbols, size_remainder(symbols, outer, stride));
    Size room = size_divide(symbols, outer, stride), begin = size_fixed(0);
    if (offset->symbol || offset->value) {
        begin = size_divide(symbols, *offset, stride);
        *offset = size_remainder(symbols, *offset, stride);
    }
    if (begin.value + count.value > room.value) return false;
    if (happen_to_equal(values, room, count)) {
        room = count;
        begin = size_fixed(size_pin(symbols, begin));
    } else {
        box->is_whole = false;
    }
    box->begin[box->whole.rank] = begin;
    box->whole.extents[box->whole.rank++] = room;
    box->count.extents[box->count.rank++] = count;
    return true;
}

// False unless each stride divides the next larger one, and no axis runs over into the next.
static bool find_box(Values *values, const View *view, Size cells, Box *box)
{
    *box = (Box){.is_whole = true};
    order_axes(view, box);
    Size outer = cells, offset = view->offset;
    for (uint32_t i = 0; i < RANK; i++) {
        Size count = box->stored.extents[i], stride = view->strides[box->order[i]];
        if (count.value == 1) continue;
        if (!nest_axis(values, box, outer, stride, count, &offset)) return false;
        outer = stride;
    }
    return (box->whole.rank && happen_to_equal(values, outer, ONE)) ||
           nest_axis(values, box, outer, ONE, ONE, &offset);
}

// Where each of the view's cells lies in its root.
static Value *addresses_of(Values *values, const View *view)
{
    Value *sum = reshape(values, sequence(values, view->offset, 1, ONE), SHAPE(ONE, ONE, ONE, ONE));
    for (uint32_t axis = 0; axis < RANK; axis++) {
        SizedShape along = SHAPE(ONE, ONE, ONE, ONE);
        Size count = along.extents[axis] = view->shape.extents[axis], stride = view->strides[axis];
        if (count.value == 1) continue;
        bool is_step = !stride.symbol && stride.value;
        Value *steps = sequence(values, size_fixed(0), is_step ? stride.value : 1, count);
        if (!is_step) steps = multiply(values, steps, sequence(values, stride, 1, ONE));
        sum = add(values, sum, reshape(values, steps, along));
    }
    return sum;
}

// An input takes the shape in which it is first used: a backend updates one in place only if no
// Reshape comes between.
static Value *contents_as(Memory *memory, int32_t root, SizedShape shape)
{
    Values *values = memory->values;
    const TensorRecord *record = &memory->structure.tensors[root];
    Value **contents = &memory->contents[root];
    if (*contents) return reshape(values, *contents, shape);
    clf_data_type type = encoding_of(record->type).cell;
    if (record->weight.data)
        *contents = add_weight(values, type, shape, record->weight.data, record->weight.id);
    else if (record->is_input)
        *contents = memory->inputs[root] = add_input(values, type, shape);
    else
        REFUSE(values, "a result has gaps between its elements");
    (*contents)->name = memory->structure.names[root];
    return *contents;
}

static Size count_root_cells(Memory *memory, int32_t root)
{
    View view = view_of(memory, root);
    return count_cells(memory->values, &view);
}

Value *read_cells(Memory *memory, int32_t tensor)
{
    Values *values = memory->values;
    int32_t root = memory->structure.tensors[tensor].root;
    View view = view_of(memory, tensor);
    Size cells = count_root_cells(memory, root);
    Box box;
    if (!find_box(values, &view, cells, &box))
        return gather(values, contents_as(memory, root, SHAPE(cells)), addresses_of(values, &view),
                      0);
    Value *stored = contents_as(memory, root, box.is_whole ? box.stored : box.whole);
    if (!box.is_whole)
        stored = reshape(values, slice_box(values, stored, box.begin, box.count), box.stored);
    return transpose(values, stored, box.inverse);
}

Value *read_floats_as_blocks(Memory *memory, int32_t tensor)
{
    const Weight *weight = &memory->structure.tensors[tensor].weight;
    const Value *floats = read_cells(memory, tensor);
    if (!weight->data || floats->layer != CLF_LAYER_CONSTANT || floats->type == CLF_TYPE_UINT8)
        return NULL;
    SizedShape shape = floats->shape;
    shape.extents[RANK - 1].value *= (int64_t)clf_data_type_size(floats->type);
    return add_weight(memory->values, CLF_TYPE_UINT8, shape, weight->data, weight->id);
}

void write_cells(Memory *memory, int32_t tensor, Value *cells)
{
    Values *values = memory->values;
    int32_t root = memory->structure.tensors[tensor].root;
    View view = view_of(memory, tensor);
    Size count = count_root_cells(memory, root);
    Box box;
    if (find_box(values, &view, count, &box) && box.is_whole)
        memory->contents[root] = transpose(values, reshape(values, cells, view.shape), box.order);
    else
        memory->contents[root] =
            update(values, contents_as(memory, root, SHAPE(count)), flatten(values, cells),
                   flatten(values, addresses_of(values, &view)), 0);
}

Value *decode(Values *values, Value *cells, enum ggml_type type, bool is_coarse)
{
    Encoding encoding = encoding_of(type);
    if (cells->type != CLF_TYPE_UINT8) return cast(values, cells, CLF_TYPE_FLOAT32);
    return add_layer(
        values,
        (Value){CLF_LAYER_DECODE_BLOCKS, {cells}, DESCRIPTOR(blocks, encoding.format, is_coarse)});
}

Value *encode(Values *values, Value *elements, enum ggml_type type)
{
    Encoding encoding = encoding_of(type);
    if (!encoding.cell) REFUSE(values, "type %d is not supported", type);
    if (!encoding.has_blocks) return cast(values, elements, encoding.cell);
    return add_layer(
        values, (Value){CLF_LAYER_ENCODE_BLOCKS, {elements}, DESCRIPTOR(blocks, encoding.format)});
}
