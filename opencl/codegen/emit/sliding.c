// A CPU's vectors whose lanes slide along a line, as a window's do where channels lie first. They
// may take every other element, and some of them may lie in the padding.
#include "opencl/codegen/emit/emit.h"

enum { NARROWEST = 4, LONGEST_STRIDE = 2 };

static bool has_sliding_vectors(const Writer *writer, Expr lane)
{
    return target_is_cpu(writer->target) && lane_width(lane) >= NARROWEST;
}

static bool rises_evenly(ExprPool *pool, Expr index, Expr lane)
{
    return index->type == TYPE_INDEX && !index_is_long(index) &&
           index_stride(pool, index, lane) >= 0;
}

bool is_sliding_mask(const Writer *writer, Expr mask, Expr lane)
{
    if (mask->type != TYPE_BOOL || !has_sliding_vectors(writer, lane)) return false;
    if (!expr_uses(mask, lane)) return true;
    if (mask->op == OP_AND)
        return is_sliding_mask(writer, mask->operands[0], lane) &&
               is_sliding_mask(writer, mask->operands[1], lane);
    return mask->op == OP_LESS && rises_evenly(writer->pool, mask->operands[0], lane) &&
           rises_evenly(writer->pool, mask->operands[1], lane);
}

static Expr at_first_lane(ExprPool *pool, Expr a, Expr lane)
{
    return expr_replace(pool, a, lane, expr_index(pool, 0));
}

static const char *index_vector(Writer *writer, Expr index, Expr lane)
{
    const char *first = emit_scalar(writer, at_first_lane(writer->pool, index, lane));
    const char *type = type_name(writer, TYPE_INT, lane_width(lane));
    int stride = (int)index_stride(writer->pool, index, lane);
    if (!stride) return writer_format(writer, "(%s)(%s)", type, first);
    const char *steps = "0";
    for (int i = 1; i < lane_width(lane); i++)
        steps = writer_format(writer, "%s, %d", steps, i * stride);
    return writer_format(writer, "(%s)(%s) + (%s)(%s)", type, first, type, steps);
}

// A scalar's truth is 1, and a lane's is -1.
static const char *mask_vector(Writer *writer, Expr mask, Expr lane)
{
    return writer_format(writer, "%s%s", expr_uses(mask, lane) ? "" : "-",
                         emit_vector(writer, mask, lane));
}

const char *sliding_mask(Writer *writer, Expr mask, Expr lane)
{
    bool is_both = mask->op == OP_AND;
    const char *sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = (is_both ? mask_vector : index_vector)(writer, mask->operands[i], lane);
    return writer_format(writer, "%s %c %s", sides[0], is_both ? '&' : '<', sides[1]);
}

bool is_sliding_load(const Writer *writer, Expr load, Expr lane)
{
    int64_t stride = index_stride(writer->pool, load->operands[1], lane);
    return load->storage == CLF_TYPE_FLOAT32 && stride >= 1 && stride <= LONGEST_STRIDE &&
           is_sliding_mask(writer, load->operands[0], lane);
}

// The even elements of one vector, and the odd ones of a second that ends with the last lane's.
static const char *every_other(Writer *writer, Expr load, Expr lane)
{
    ExprPool *pool = writer->pool;
    Expr first = expr_add(pool, at_first_lane(pool, load->operands[1], lane), lane);
    Expr addresses[] = {first, index_offset(pool, first, lane_width(lane) - 1)};
    const char *parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = emit_vector(
            writer, expr_load(pool, load->id, load->storage, load->operands[0], addresses[i]),
            lane);
    return writer_format(writer, "(%s)(%s.even, %s.odd)",
                         type_name(writer, load->type, lane_width(lane)), parts[0], parts[1]);
}

const char *sliding_load(Writer *writer, Expr load, Expr lane)
{
    Expr mask = load->operands[0], address = load->operands[1];
    if (!expr_uses(mask, lane)) return every_other(writer, load, lane);
    const char *lanes = emit_vector(writer, mask, lane);
    WriterBuffer buffer = *writer_buffer(writer, load->id, load->storage, USE_LOAD);
    return writer_format(
        writer, "%s_where%d(%s, %s)",
        index_stride(writer->pool, address, lane) == 1 ? "load" : "load_even", lane_width(lane),
        emit_byte_address(writer, buffer, at_first_lane(writer->pool, address, lane)), lanes);
}
