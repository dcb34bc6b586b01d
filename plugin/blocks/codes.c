#include "plugin/blocks/codes.h"

#include <string.h>

static bool is_byte(clf_data_type type) { return type == CLF_TYPE_INT8 || type == CLF_TYPE_UINT8; }

// A map's formula at a read's coordinates, whatever its mask.
static Expr formula_at(Graph *graph, Expr read)
{
    const Node *map = graph_node_read(graph, read);
    Bindings bindings = {0};
    for (int axis = 0; axis < map->shape.rank; axis++)
        bind_variable(&bindings, graph_axis(graph, &map->shape, axis), read->operands[1 + axis]);
    return expr_substitute(graph->pool, map->body, &bindings);
}

// Takes the operations off from the outside in, each at most once and in the formula's order. The
// zero point is NULL if there is none.
static bool take_apart(Graph *graph, Expr a, bool through_views, Codes *codes)
{
    enum { MOST_STEPS = 24 };
    Expr mask = expr_bool(graph->pool, true);
    *codes = (Codes){0};
    if (a->type == TYPE_FLOAT) codes->scale = expr_float(graph->pool, 1);
    for (int step = 0, scalings = 0; step < MOST_STEPS; step++) {
        if (a->op == OP_READ) {
            // Padding that is added before the zero point is taken off does not stand for 0.
            if (codes->zero && !expr_is(a->operands[0], true)) return false;
            Node *node = graph_node_read(graph, a);
            if (is_byte(node->type)) {
                codes->codes = expr_restrict(graph->pool, mask, a);
                return codes->codes->op == OP_READ;
            }
            if (node->kind != NODE_MAP || node->decoding ||
                (!through_views && node_is_view(graph, node)))
                return false;
            mask = expr_and(graph->pool, mask, a->operands[0]);
            a = formula_at(graph, a);
            continue;
        }
        if (a->op == OP_MULTIPLY && a->type == TYPE_FLOAT && !scalings++)
            codes->scale = a->operands[1];
        else if (a->op == OP_SUBTRACT && a->type == TYPE_INT && !codes->zero)
            codes->zero = a->operands[1];
        else if (a->op != OP_CONVERT || a->type != TYPE_FLOAT || a->operands[0]->type != TYPE_INT)
            return false;
        a = a->operands[0];
    }
    return false;
}

// Files give each channel a zero point, even where all of them are 0.
static Expr as_literal_if_uniform(Graph *graph, Expr read)
{
    const Node *node = graph_node_read(graph, read);
    while (node->inverse) node = node->operands.items[0];
    if (node->kind != NODE_CONSTANT || node->tensor->info.flags & CLF_TENSOR_VARYING_VALUES)
        return read;
    const char *bytes = node->tensor->constant_data;
    if (memcmp(bytes, bytes + 1, (size_t)shape_elements(&node->shape) - 1) != 0) return read;
    return expr_number(graph->pool, TYPE_INT, element_integer(node->type, bytes));
}

// NULL unless the type holds it.
static Expr zero_point(Graph *graph, Expr zero, clf_data_type type)
{
    if (!zero) return expr_number(graph->pool, TYPE_INT, 0);
    const ElementType *element = element_type(type);
    if (expr_is_constant(zero))
        return zero->value >= element->lowest && zero->value <= element->highest ? zero : NULL;
    Codes own;
    if (!take_apart(graph, zero, true, &own) || own.zero || codes_node(graph, &own)->type != type)
        return NULL;
    return expr_is(own.codes->operands[0], true) ? as_literal_if_uniform(graph, own.codes)
                                                 : own.codes;
}

bool read_as_codes(Graph *graph, Expr read, bool through_views, Codes *out_codes)
{
    if (!take_apart(graph, read, through_views, out_codes)) return false;
    out_codes->zero = zero_point(graph, out_codes->zero, codes_node(graph, out_codes)->type);
    return out_codes->zero;
}

bool read_as_summed_codes(Graph *graph, Expr read, Codes *out_codes)
{
    const uint64_t inner = ((UINT64_C(1) << MAX_AXES) - 1) << FIRST_INNER_VARIABLE;
    if (!read_as_codes(graph, read, true, out_codes)) return false;
    Expr codes = out_codes->codes, scale = out_codes->scale;
    for (int i = 0; i < codes->operand_count; i++)
        if (codes->operands[i]->has_data) return false;
    uint64_t used = out_codes->zero->variables | (scale ? scale->variables : 0);
    return !(used & (inner | codes->operands[0]->variables));
}

Expr code_as(ExprPool *pool, Expr code, clf_data_type from, clf_data_type to)
{
    int64_t shift = element_type(to)->lowest - element_type(from)->lowest;
    if (expr_is_constant(code)) return expr_number(pool, TYPE_INT, code->value + shift);
    return shift ? expr_add(pool, code, expr_number(pool, TYPE_INT, shift)) : code;
}

Codes codes_converted(Graph *graph, Codes codes, clf_data_type type)
{
    clf_data_type own = codes_node(graph, &codes)->type;
    return (Codes){code_as(graph->pool, codes.codes, own, type),
                   code_as(graph->pool, codes.zero, own, type), codes.scale};
}

Codes codes_copied(Graph *graph, Table *copies, Codes codes, clf_data_type type)
{
    uint32_t key[] = {codes.codes->id, type};
    Node *copy = table_get(copies, key, sizeof key);
    if (!copy) {
        const Node *source = codes_node(graph, &codes);
        Expr code = graph_read_broadcast(graph, source, &source->shape);
        copy =
            graph_map(graph, type, &source->shape, code_as(graph->pool, code, source->type, type));
        copy->must_be_stored = true;
        table_put(copies, key, sizeof key, copy);
    }
    Codes result = codes_converted(graph, codes, type);
    result.codes = graph_read_instead(graph, copy, codes.codes);
    return result;
}

bool codes_have_copy(const Table *copies, const Codes *codes, clf_data_type type)
{
    uint32_t key[] = {codes->codes->id, type};
    return table_get(copies, key, sizeof key);
}

Expr codes_steps(ExprPool *pool, const Codes *codes)
{
    if (expr_is(codes->zero, 0)) return codes->codes;
    return expr_guard(pool, codes->codes->operands[0],
                      expr_subtract(pool, codes->codes, codes->zero));
}
