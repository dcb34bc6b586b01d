// Staging for a GPU's products of few rows, such as a decoder's matrix-vector products. Each
// element of the right is used by one work-item alone, so it streams from memory straight into
// registers, and the time is that of reading it.
//
// A tile has too few results to keep the device busy. So its work-items share out the inner axis,
// in slices, and add their sums up in local memory at the end, always in the same order.
#include "opencl/codegen/contraction/atoms/streamed.h"
#include "opencl/codegen/contraction/staging/stagings.h"
#include "opencl/codegen/contraction/statistics.h"

#include "base/numbers.h"

// Judged by the first load that tells, so that it holds for a right that is computed too.
static bool right_is_along_inner(const Contraction *c)
{
    if (c->kernel->right_is_packed)
        return packing_for(c->writer->target, c->kernel->types).panel == 1;
    ExprList loads = {0};
    expr_collect(c->pool, c->operands[RIGHT], OP_LOAD, &loads);
    for (size_t i = 0; i < loads.count; i++) {
        Expr address = loads.items[i]->operands[1];
        if (runs_along_columns(c, address)) return false;
        if (index_stride(c->pool, address, c->inner) == 1) return true;
    }
    return false;
}

static void mark_weights(const Contraction *c)
{
    ExprList loads = {0};
    expr_collect(c->pool, c->operands[RIGHT], OP_LOAD, &loads);
    for (size_t i = 0; i < loads.count; i++) writer_stream_loads(c->writer, loads.items[i]);
}

// Which of a mixture's experts a tile has is known only at run time.
static bool has_fixed_weights(const Contraction *c)
{
    if (!c->kernel->right_bits) return c->kernel->right_is_packed;
    ExprList loads = {0};
    expr_collect(c->pool, c->operands[RIGHT], OP_LOAD, &loads);
    for (size_t i = 0; i < loads.count; i++)
        if (loads.items[i]->operands[1]->has_data) return false;
    return true;
}

// Constant weights need not wait for the kernel before this one, so in a chain those of the first
// step are on their way while that still runs. Prefetching later steps' to the cache only delayed
// it.
//
// All else that the work-group reads is asked for at once after that, since each trip to memory
// would take as long as its arithmetic.
static void write_steps(Contraction *c, Streamer *s, const StreamedAtom *atom, const Carry *carry,
                        const Fragments *results)
{
    Writer *writer = c->writer;
    ExprPool *pool = c->pool;
    int early = has_fixed_weights(c) && writer->target->has.group_ordering;
    Expr first = step_start(c, expr_index(pool, 0));
    if (early) {
        atom->load_right(s, first);
        writer_await_links(writer, true);
    }
    if (atom->load_left && c->kernel->result_count > 1) atom->load_left(s, first);
    load_for_epilogue(c, results);
    write_statistics(c);
    if (atom->prepare) atom->prepare(s);
    if (early) atom->multiply(s, first);
    if (c->steps->high <= early) return;

    Expr count = index_offset(pool, c->steps, -early);
    emit_scalar(writer, count);
    write_line(writer, "#pragma unroll 1");
    Expr step = index_offset(pool, emit_loop(writer, "step", count, count), early);
    atom->load_right(s, step_start(c, step));
    atom->multiply(s, step_start(c, step));
    carry_after_step(c, carry, step);
    write_close(writer);
}

// Partial sums in local memory, as [row][part][column].
typedef struct {
    uint32_t array;
    int parts;
} Parts;

static Parts declare_parts(const Contraction *c, const char *name, int rows, int parts)
{
    return (Parts){writer_array(c->writer, "local", name, c->kernel->types.sum,
                                (int64_t)rows * parts * c->tiling->columns, BUFFER_ALIGNMENT),
                   parts};
}

static Expr part_address(const Contraction *c, Parts parts, Expr row, Expr part, Expr column)
{
    return index_join(c->pool, index_join(c->pool, row, parts.parts, part), c->tiling->columns,
                      column);
}

// The sum of `count` values that lie `stride` apart. Going by halves keeps the additions
// independent.
static Expr sum_of(const Contraction *c, Parts parts, Expr first, int count, int64_t stride)
{
    if (count == 1) return load_sums(c, parts.array, first);
    Expr second = index_offset(c->pool, first, count / 2 * stride);
    return expr_add(c->pool, sum_of(c, parts, first, count / 2, stride),
                    sum_of(c, parts, second, count - count / 2, stride));
}

// Where a unit is a sub-group, or has one column, the slices are few, and each is a part.
static Parts store_slices(const Streamer *s)
{
    const Contraction *c = s->c;
    ExprPool *pool = c->pool;
    Parts parts = declare_parts(c, "parts", c->tiling->rows, c->tiling->slices);
    for (size_t i = 0; i < s->sums.list.count; i++) {
        const Fragment *sum = &s->sums.list.items[i];
        Expr address =
            part_address(c, parts, sum->row, s->slice, expr_add(pool, sum->column, s->sums.lane));
        Expr is_real = expr_less(pool, sum->row, expr_index(pool, c->tiling->rows));
        emit_store(c->writer,
                   (Store){parts.array, c->kernel->types.sum, is_real, address, sum->value},
                   s->sums.lane);
    }
    write_barrier(c->writer);
    return parts;
}

// Where a unit is a work-item, they are too many for that. So a row at a time they are added up to
// one sum for each work-item.
static Parts fold_slices(const Streamer *s)
{
    const Contraction *c = s->c;
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    int64_t items = c->item->high + 1;
    Parts slices = declare_parts(c, "slices", 1, tiling->slices),
          parts = declare_parts(c, "parts", tiling->rows, tiling->slices / tiling->unit_columns);
    Expr zero = expr_index(pool, 0);
    Expr own =
        part_address(c, slices, zero, s->slice, expr_add(pool, s->first_column, s->sums.lane));
    for (size_t i = 0; i < s->sums.list.count; i++) {
        const Fragment *sum = &s->sums.list.items[i];
        write_open(c->writer, "%s", ""); // so that each row's loads are new ones
        array_store(c->writer, slices.array, own, sum->value, s->sums.lane);
        write_barrier(c->writer);
        array_store(c->writer, parts.array, index_join(pool, sum->row, items, c->item),
                    sum_of(c, slices, c->item, tiling->unit_columns, items), zero);
        write_barrier(c->writer);
        write_close(c->writer);
    }
    return parts;
}

// The tile's results, shared out among as many work-items as can have one.
static Fragments place_results(const Contraction *c)
{
    ExprPool *pool = c->pool;
    int columns = c->tiling->columns, results = c->tiling->rows * columns;
    int width = (int)max_of(ceil_divide(results, c->item->high + 1), needs_pairs(c) ? 2 : 1);
    Fragments fragments = {writer_lane(c->writer, width), .holders = results / width};
    Expr position = index_scale(pool, index_remainder(pool, c->item, fragments.holders), width);
    Fragment result = {index_divide(pool, position, columns),
                       index_remainder(pool, position, columns)};
    ARRAY_PUSH(pool->arena, &fragments.list, result);
    return fragments;
}

static void add_parts(const Contraction *c, Parts parts, Fragments *results)
{
    ExprPool *pool = c->pool;
    Fragment *result = results->list.items;
    Expr first = part_address(c, parts, result->row, expr_index(pool, 0),
                              expr_add(pool, result->column, results->lane));
    result->value = emit_accumulator(c->writer, zero_sum(c), results->lane);
    emit_if(c->writer, holds_fragments(c, results));
    emit_assignment(c->writer, result->value,
                    sum_of(c, parts, first, parts.parts, c->tiling->columns), results->lane);
    write_close(c->writer);
}

static const StreamedAtom *atom_of(const Contraction *c)
{
    if (c->tiling->atom == ATOM_MMA) return &streamed_mma_atom;
    if (c->tiling->atom == ATOM_DOT) return &streamed_dot_atom;
    return c->kernel->right_bits ? &streamed_strips_atom : &streamed_vector_atom;
}

void stage_as_stream(Contraction *c)
{
    const StreamedAtom *atom = atom_of(c);
    Streamer s = {c, right_is_along_inner(c)};
    c->writer->code->link.registers =
        tiling_stream_registers(c->tiling, c->kernel->types, c->kernel->right_bits);
    if (c->kernel->right_is_packed || c->kernel->right_bits) mark_weights(c);
    atom->start(&s);
    // Tensor cores are not given sums so long that they must be carried.
    Carry carry = {c->writer, c->tiling->unit_columns};
    for (size_t i = 0; i < s.sums.list.count && carries_sums(c); i++)
        carry_add(&carry, s.sums.list.items[i].value->name);
    carry_declare(&carry);
    Fragments results = place_results(c);
    write_steps(c, &s, atom, &carry, &results);
    carry_finish(&carry);
    if (atom->finish) atom->finish(&s);
    add_parts(c, atom == &streamed_vector_atom ? fold_slices(&s) : store_slices(&s), &results);
    write_epilogue(c, &results);
}
