// Most nodes become one step. The others are these:
//
//   If      a step that gives each branch a guard, both branches' steps under their guards, and a
//           step for each output that picks the taken branch's value. A plan holds only the taken
//           branch, fused with its neighbours.
//   Loop    one step, with a block of steps as its body
//   Scan    a loop that picks its elements by the number of the turn
//   others  the parts that their rows list, such as a count and what is made to that count
//
// NOLINTBEGIN(misc-no-recursion): ONNX_MAX_NESTING bounds it.
#include "adapters/onnx/flatten.h"

#include "adapters/onnx/operators/flow/control.h"

#include <string.h>

static const OnnxTensor truth = {"true", ONNX_BOOL, .data = &(const bool){true}};

static Slots part_of(Linker *linker, Slots slots, size_t first, size_t end)
{
    return slots_of(linker, end > first ? slots.items + first : NULL, end - first);
}

static void append(Linker *linker, Slots *slots, Slots more)
{
    for (size_t i = 0; i < more.count; i++) ARRAY_PUSH(linker->arena, slots, more.items[i]);
}

static Slots new_slots(Linker *linker, const OnnxNode *node, size_t count)
{
    Slots slots = {0};
    while (slots.count < count) {
        Slot *slot = new_slot(linker, onnx_node_label(node));
        ARRAY_PUSH(linker->arena, &slots, slot);
    }
    return slots;
}

static void flatten_if(Linker *linker, const OnnxNode *node, Slots inputs, Slots outputs)
{
    Slots guards = new_slots(linker, node, 2), values[2];
    add_step(linker, node, &branch_operator, inputs, guards);
    Slot *outer_guard = linker->guard;
    for (size_t i = 0; i < 2; i++) {
        linker->guard = guards.items[i];
        const OnnxGraph *branch = onnx_subgraph(node, i ? "else_branch" : "then_branch");
        values[i] = flatten_graph(linker, branch, (Slots){0});
    }
    linker->guard = outer_guard;
    for (size_t i = 0; i < outputs.count; i++)
        add_step(linker, node, &merge_operator,
                 SLOTS(linker, values[0].items[i], values[1].items[i], guards.items[0]),
                 SLOTS(linker, outputs.items[i]));
}

// Inside the body the condition is always true.
static void flatten_loop(Linker *linker, const OnnxNode *node, Slots inputs, Slots outputs)
{
    const OnnxGraph *graph = onnx_subgraph(node, "body");
    Block *body = open_body(linker);
    body->carried = new_slots(linker, node, inputs.count - LOOP_FIRST_CARRIED);
    OnnxTensor *condition = arena_copy(linker->arena, &truth, 1, sizeof truth);
    static const int64_t one = 1;
    condition->rank = graph->inputs.items[1].rank == 1;
    condition->shape = &one;
    Slots parameters = SLOTS(linker, body->turn, constant_slot(linker, condition));
    append(linker, &parameters, body->carried);
    body->outputs = flatten_graph(linker, graph, parameters);
    body->rows = graph->outputs.items + 1 + body->carried.count;
    close_body(linker, node, inputs, outputs);
}

// The node, with the axis and the direction of one of its scanned inputs or outputs.
static const OnnxNode *scanning(Linker *linker, const OnnxNode *node, const char *axes,
                                const char *directions, size_t index)
{
    const char *const lists[] = {axes, directions}, *const names[] = {"axis", "direction"};
    OnnxNode *own = arena_copy(linker->arena, node, 1, sizeof *node);
    OnnxAttribute *attributes = ARENA_NEW(linker->arena, OnnxAttribute, 2);
    own->attributes = attributes;
    own->attribute_count = 0;
    for (size_t i = 0; i < 2; i++) {
        const OnnxAttribute *list = onnx_find_attribute(node, lists[i]);
        if (list && list->kind == ONNX_ATTRIBUTE_INTEGERS && index < list->count)
            attributes[own->attribute_count++] = (OnnxAttribute){
                names[i], ONNX_ATTRIBUTE_INTEGERS, 1, .integers = &list->integers[index]};
    }
    return own;
}

// Opens the body of a loop over the scanned inputs, and gives its operands and its parameters.
static Block *open_scan(Linker *linker, const OnnxNode *node, Slots inputs, size_t state_count,
                        const char *directions, Slots *out_operands, Slots *out_parameters)
{
    Slots scanned = part_of(linker, inputs, state_count, inputs.count);
    Slots length = new_slots(linker, node, 1);
    add_step(linker, node, &scan_length_operator, scanned, length);
    *out_operands = SLOTS(linker, length.items[0], NULL);
    append(linker, out_operands, part_of(linker, inputs, 0, state_count));

    Block *body = open_body(linker);
    body->carried = new_slots(linker, node, state_count);
    body->outputs = SLOTS(linker, constant_slot(linker, &truth));
    Slots elements = new_slots(linker, node, scanned.count);
    for (size_t i = 0; i < scanned.count; i++)
        add_step(linker, scanning(linker, node, "scan_input_axes", directions, i),
                 &scan_element_operator, SLOTS(linker, scanned.items[i], body->turn),
                 SLOTS(linker, elements.items[i]));
    *out_parameters = part_of(linker, body->carried, 0, state_count);
    append(linker, out_parameters, elements);
    return body;
}

static void flatten_scan(Linker *linker, const OnnxNode *node, Slots inputs, Slots outputs)
{
    const OnnxGraph *graph = onnx_subgraph(node, "body");
    size_t state_count = inputs.count - scanned_input_count(node);
    const char *directions = scan_has_batch(node) ? "directions" : "scan_input_directions";
    Slots operands, parameters;
    Block *body = open_scan(linker, node, inputs, state_count, directions, &operands, &parameters);
    append(linker, &body->outputs, flatten_graph(linker, graph, parameters));
    body->rows = graph->outputs.items + state_count;

    Slots results = part_of(linker, outputs, 0, outputs.count);
    for (size_t i = state_count; i < outputs.count; i++) results.items[i] = NULL;
    close_body(linker, node, operands, results);
    for (size_t i = state_count; i < outputs.count; i++)
        add_step(
            linker,
            scanning(linker, node, "scan_output_axes", "scan_output_directions", i - state_count),
            &scan_result_operator, SLOTS(linker, results.items[i]),
            SLOTS(linker, outputs.items[i]));
}

// In opset 8 all inputs have a batch axis, and come after the sequences' lengths.
static void flatten_batch_of_scans(Linker *linker, const OnnxNode *node, Slots inputs,
                                   Slots outputs)
{
    Slots operands, items;
    Block *body =
        open_scan(linker, node, part_of(linker, inputs, 1, inputs.count), 0, "", &operands, &items);
    Slots results = new_slots(linker, node, outputs.count);
    flatten_scan(linker, node, items, results);
    append(linker, &body->outputs, results);
    close_body(linker, node, operands, outputs);
}

static Slots part_operands(Linker *linker, const uint8_t *numbers, Slot *const *values)
{
    Slots slots = {0};
    for (; *numbers; numbers++) ARRAY_PUSH(linker->arena, &slots, values[*numbers]);
    return slots;
}

static void repeat_part(Linker *linker, const OnnxNode *node, const Operator *op, Slots inputs,
                        Slot *result)
{
    INVARIANT(linker->arena, inputs.items);
    Block *body = open_body(linker);
    Slots operands = SLOTS(linker, NULL, NULL, inputs.items[0]);
    body->carried = new_slots(linker, node, 1);
    body->outputs = new_slots(linker, node, 2);
    inputs.items[0] = body->carried.items[0];
    add_step(linker, node, op, inputs, body->outputs);
    close_body(linker, node, operands, SLOTS(linker, result));
}

static void flatten_parts(Linker *linker, const OnnxNode *node, const Part *part, Slots inputs,
                          Slots outputs)
{
    Slot *values[PART_VALUE_COUNT] = {0};
    for (size_t i = 0; i < inputs.count; i++) values[PART_INPUT(i)] = inputs.items[i];
    for (; part->outputs[0]; part++) {
        if ((part->needs && !values[part->needs]) || (part->applies && !part->applies(node)))
            continue;
        for (const uint8_t *number = part->outputs; *number; number++)
            values[*number] = new_slot(linker, onnx_node_label(node));
        Slots read = part_operands(linker, part->inputs, values);
        if (part->repeats)
            repeat_part(linker, node, part->op, read, values[part->outputs[0]]);
        else
            add_step(linker, node, part->op, read, part_operands(linker, part->outputs, values));
    }
    add_step(linker, node, part->op, part_operands(linker, part->inputs, values), outputs);
}

static clf_status choose_operator(const Linker *linker, const OnnxNode *node,
                                  const Operator **out_op, clf_error *reason)
{
    TRY(find_operator(node, out_op, reason));
    if (!(*out_op)->has_graphs) return CLF_OK;
    if (linker->scope->depth == ONNX_MAX_NESTING)
        return FAIL(reason, CLF_UNSUPPORTED,
                    "If, Loop and Scan are nested deeper than the limit of %d", ONNX_MAX_NESTING);
    return check_subgraphs(node, reason);
}

static void flatten_node(Linker *linker, const OnnxNode *source)
{
    OnnxNode node = *source;
    node.input_count -= node.captured_count;
    node.captured_count = 0;
    Slots inputs = find_slots(linker, node.inputs, node.input_count);
    Slots outputs = find_slots(linker, node.outputs, node.output_count);
    const Operator *op;
    clf_error reason;
    if (choose_operator(linker, &node, &op, &reason) != CLF_OK) {
        inputs = find_slots(linker, source->inputs, source->input_count);
        add_step(linker, &node, NULL, inputs, outputs)->refusal =
            arena_format(linker->arena, "%s", reason.message);
    } else if (op->parts) {
        flatten_parts(linker, &node, op->parts, inputs, outputs);
    } else if (!op->has_graphs) {
        add_step(linker, &node, op, inputs, outputs);
    } else if (!strcmp(op->name, "If")) {
        flatten_if(linker, &node, inputs, outputs);
    } else if (!strcmp(op->name, "Loop")) {
        flatten_loop(linker, &node, inputs, outputs);
    } else if (scan_has_batch(&node)) {
        flatten_batch_of_scans(linker, &node, inputs, outputs);
    } else {
        flatten_scan(linker, &node, inputs, outputs);
    }
}

static void define_slots(Linker *linker, const OnnxGraph *graph, Slots inputs)
{
    for (size_t i = 0; i < inputs.count; i++) {
        inputs.items[i]->name = graph->inputs.items[i].name;
        name_slot(linker, inputs.items[i]->name, inputs.items[i]);
    }
    for (size_t i = 0; i < graph->constants.count; i++) {
        const OnnxTensor *constant = &graph->constants.items[i];
        name_slot(linker, constant->name, constant_slot(linker, constant));
    }
    for (const OnnxNode *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i][0])
                name_slot(linker, node->outputs[i], new_slot(linker, node->outputs[i]));
    declare_slots(linker, graph->inner);
    declare_slots(linker, graph->outputs);
    declare_slots(linker, graph->inputs);
}

Slots flatten_graph(Linker *linker, const OnnxGraph *graph, Slots inputs)
{
    Scope *outer = linker->scope;
    Scope scope = {outer, {.arena = linker->arena}, outer ? outer->depth + 1 : 0};
    linker->scope = &scope;
    define_slots(linker, graph, inputs);
    for (size_t n = 0; n < graph->node_count; n++) {
        if (!outer) linker->root = &graph->nodes[n];
        flatten_node(linker, &graph->nodes[n]);
    }
    Slots outputs = {0};
    for (size_t i = 0; i < graph->outputs.count; i++) {
        Slot *slot = find_slot(linker, graph->outputs.items[i].name);
        if (!slot) arena_escape(linker->arena, CLF_INVALID_ARGUMENT, "an output has no name");
        ARRAY_PUSH(linker->arena, &outputs, slot);
    }
    linker->scope = outer;
    return outputs;
}
// NOLINTEND(misc-no-recursion)
