// Where a CPU's tile keeps its sums, and how they go through the epilogue to memory.
#include "opencl/codegen/contraction/staging/cache_block.h"
#include "opencl/codegen/emit/items.h"

// With one step, no unit is visited twice, and all can use the same place.
static int units_with_sums(const CacheBlock *block)
{
    return block->c->steps->high > 1 ? block->units : 1;
}

void declare_sums(CacheBlock *block)
{
    enum { MOST_PLAIN_STEPS = 64 };
    const Contraction *c = block->c;
    int64_t rows = (int64_t)units_with_sums(block) * block->atom.rows;
    block->sums = private_sums(c, "sums", rows, c->tiling->columns);
    if (sum_type(c) == TYPE_FLOAT && c->steps->high > MOST_PLAIN_STEPS)
        block->residues = private_sums(c, "residues", rows, c->tiling->columns);
}

// Of a row of the unit and a column of the tile.
static Expr sum_address(const CacheBlock *block, Expr row, Expr column)
{
    ExprPool *pool = block->c->pool;
    if (units_with_sums(block) > 1) row = index_join(pool, block->unit, block->atom.rows, row);
    return index_join(pool, row, block->c->tiling->columns, column);
}

static Expr vector_address(const CacheBlock *block, Expr panel, int row, int vector)
{
    ExprPool *pool = block->c->pool;
    return sum_address(block, expr_index(pool, row),
                       expr_add(pool, panel, vector_atom_column(&block->atom, vector)));
}

static Expr from_earlier_steps(const CacheBlock *block, uint32_t array, Expr address)
{
    ExprPool *pool = block->c->pool;
    if (!array) return zero_sum(block->c);
    return expr_guard(pool, expr_less(pool, expr_index(pool, 0), block->step),
                      load_sums(block->c, array, address));
}

// A step's products are added up on their own, which keeps a long sum accurate (carry.h).
VectorAtom start_sums(const CacheBlock *block, Expr panel)
{
    VectorAtom atom = block->atom;
    for (int i = 0; i < atom.rows; i++)
        for (int j = 0; j < atom.vectors; j++)
            atom.sums[i][j] =
                from_earlier_steps(block, block->residues, vector_address(block, panel, i, j));
    vector_atom_declare(&atom);
    return atom;
}

void keep_sums(const CacheBlock *block, Expr panel, const VectorAtom *atom)
{
    Writer *writer = block->c->writer;
    for (int i = 0; i < atom->rows; i++)
        for (int j = 0; j < atom->vectors; j++) {
            Expr address = vector_address(block, panel, i, j), recent = atom->sums[i][j];
            Expr sum = from_earlier_steps(block, block->sums, address);
            if (block->residues) {
                sum = emit_accumulator(writer, sum, atom->lane);
                write_carry(writer, lane_width(atom->lane), sum->name, recent->name);
                array_store(writer, block->residues, address, recent, atom->lane);
            } else {
                sum = expr_is_constant(sum) ? recent : expr_add(writer->pool, sum, recent);
            }
            array_store(writer, block->sums, address, sum, atom->lane);
        }
}

static Point sum_at(const CacheBlock *block, Expr row, Expr column)
{
    const Contraction *c = block->c;
    Point point = {block_point(block, row, column), expr_bool(c->pool, true)};
    bind_variable(&point.bindings, c->kernel->results[0].variable,
                  load_sums(c, block->sums, sum_address(block, row, column)));
    return point;
}

// Runs the kernel's stores on `count` vectors of a row, from a column of the tile on.
static void store_vectors(const CacheBlock *block, Expr row, Expr first, Expr count, Expr lane)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    if (count->high <= 0) return;
    Expr vector = emit_loop(c->writer, "column", expr_index(pool, count->high), count);
    Expr column = expr_add(pool, first, index_join(pool, vector, lane_width(lane), lane));
    Point point = sum_at(block, row, column);
    emit_stores(c->writer, c->stores, c->kernel->stores.count, &point, 1, lane);
    write_close(c->writer);
}

static void store_rows(const CacheBlock *block)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    int width = paired_vector(c->writer, lane_width(block->atom.lane));
    if (index_divisor(c->columns) % width) width = lane_width(block->atom.lane);
    Expr vectors = index_divide(pool, block->own_columns, width);
    emit_scalar(c->writer, vectors);
    write_line(c->writer, "#pragma unroll 1");
    Expr row = block_rows(block);
    store_vectors(block, row, expr_index(pool, 0), vectors, writer_lane(c->writer, width));
    if (index_divisor(c->columns) % width)
        store_vectors(block, row, index_scale(pool, vectors, width),
                      index_remainder(pool, block->own_columns, width), writer_lane(c->writer, 1));
}

// A unit's part of a column is one vector, or two that overlap.
static void store_columns(const CacheBlock *block)
{
    const Contraction *c = block->c;
    int rows = block->atom.rows, width = 1;
    while (2 * width <= rows) width *= 2;
    Expr lane = writer_lane(c->writer, width);
    Expr column = block_loop(block, "column", c->tiling->columns, block->own_columns, 1);
    prefetch_result_plane(block, column);
    Point points[] = {sum_at(block, lane, column),
                      sum_at(block, index_offset(c->pool, lane, rows - width), column)};
    emit_stores(c->writer, c->stores, c->kernel->stores.count, points, width < rows ? 2 : 1, lane);
}

// As where channels come first. Walking along a row would then touch a line of the cache for each
// element, and often lines that evict each other.
static bool is_stored_transposed(const Contraction *c)
{
    for (const Store *store = c->stores; store < c->stores + c->kernel->stores.count; store++)
        if (index_stride(c->pool, store->address, c->row) != 1 &&
            index_stride(c->pool, store->address, c->column) <= 1)
            return false;
    return true;
}

void store_unit(const CacheBlock *block)
{
    emit_if(block->c->writer, block->is_last_step);
    if (block->atom.rows > 1 && is_stored_transposed(block->c))
        store_columns(block);
    else
        store_rows(block);
}
