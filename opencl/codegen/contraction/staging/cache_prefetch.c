// What a CPU's tile asks for while it multiplies, so that it does not wait for it later.
#include "opencl/codegen/contraction/staging/cache_block.h"

#include "base/numbers.h"
#include "opencl/codegen/contraction/epilogue.h"

enum { FEW_WEIGHTS = 16384 };

static int64_t line_elements(clf_data_type storage) { return CACHE_LINE / element_size(storage); }

// With few rows a core only waits for the weights, and memory gives it more if it asks
// in several places by turns. So the lines of a panel's step are taken in that order. `offset` and
// the result count elements.
static Expr by_turns(const CacheBlock *block, Expr offset, int64_t line)
{
    enum { FEW_ROWS = 16, PLACES = 4 };
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    if (index_typical(c->rows) > FEW_ROWS) return offset;
    int64_t lines = ceil_divide((int64_t)c->tiling->depth * c->tiling->unit_columns, line);
    Expr turn = index_divide(pool, offset, line);
    return index_scale(pool,
                       index_join(pool, index_remainder(pool, turn, PLACES),
                                  ceil_divide(lines, PLACES), index_divide(pool, turn, PLACES)),
                       line);
}

// Weights come from main memory. Each unit asks for its share of those of the next step, or after
// the last step, of the next tile.
void prefetch_weights(const CacheBlock *block, Expr panel, Expr inner, int count)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    if (!c->kernel->right_is_packed ||
        index_typical(expr_multiply(pool, c->depth, c->columns)) <= FEW_WEIGHTS)
        return;
    Expr next = index_offset(pool, block->step, 1);
    Expr column = index_join(pool, expr_divide(pool, next, c->steps), tiling->columns, panel);
    Expr load =
        block_operand(block, RIGHT, column, step_start(c, expr_remainder(pool, next, c->steps)));
    int64_t share = ceil_divide(tiling->unit_columns, block->units); // for each place
    int64_t line = line_elements(load->storage);
    Expr first = index_scale(pool, index_join(pool, block->unit, tiling->depth, inner), share);
    for (int64_t at = 0; at < count * share; at += line)
        emit_hint(c->writer, "fetch_ahead", load->id, load->storage,
                  expr_add(pool, load->operands[1],
                           by_turns(block, index_offset(pool, first, at), line)));
}

static void prefetch_panel(const CacheBlock *block, Expr panel, const char *hint, uint32_t buffer,
                           clf_data_type storage, Expr address)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    if (!expr_uses(address, c->row) || !runs_along_columns(c, address)) return;
    for (int row = 0; row < block->atom.rows; row++)
        for (int64_t at = 0; at < c->tiling->unit_columns; at += line_elements(storage)) {
            Bindings point =
                block_point(block, expr_index(pool, row), index_offset(pool, panel, at));
            emit_hint(c->writer, hint, buffer, storage, expr_substitute(pool, address, &point));
        }
}

// The epilogue touches a unit's residuals and results all at once, and would wait for each line.
void prefetch_results(const CacheBlock *block, Expr panel)
{
    const Contraction *c = block->c;
    ExprList loads = epilogue_loads(c);
    emit_if(c->writer, block->is_last_step);
    for (size_t i = 0; i < loads.count; i++) {
        Expr load = loads.items[i];
        prefetch_panel(block, panel, "fetch_to_load", load->id, load->storage, load->operands[1]);
    }
    for (const Store *store = c->stores; store < c->stores + c->kernel->stores.count; store++)
        if (expr_is(store->mask, true))
            prefetch_panel(block, panel, "fetch_to_store", store->buffer, store->storage,
                           store->address);
    write_close(c->writer);
}

// Where channels lie first, each is a stream of its own. If the CPU cannot follow them all, a
// unit asks for what lies a little further on in each.
static void prefetch_plane(const CacheBlock *block, uint32_t buffer, clf_data_type storage,
                           Expr address)
{
    enum { LINES_AHEAD = 4 };
    if (address->has_data) return;
    emit_hint(block->c->writer, "fetch_ahead", buffer, storage,
              index_offset(block->c->pool, address, LINES_AHEAD * line_elements(storage)));
}

// With several taps or many columns, waiting for the left is a small part of the time, and each
// would ask for the same lines again.
void prefetch_left_planes(const CacheBlock *block, Expr inner, int count)
{
    enum { LONGEST_STRIDE = 2, FEW_COLUMNS = 64 };
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    const Kernel *kernel = c->kernel;
    if (kernel->left->op != OP_LOAD || !kernel->rows.count || kernel->inner.count > 1 ||
        runs_along_inner(c, LEFT) || index_typical(c->depth) <= CPU_STREAMS ||
        c->tiling->columns > FEW_COLUMNS)
        return;
    int64_t stride = index_stride(pool, kernel->left->operands[1], axes_last(&kernel->rows));
    if (stride < 1 || stride > LONGEST_STRIDE) return;
    for (int i = 0; i < count; i++) {
        Expr place = expr_add(pool, block->start, index_offset(pool, inner, i));
        Expr load = block_operand(block, LEFT, expr_index(pool, 0), place);
        if (load->op == OP_LOAD) prefetch_plane(block, load->id, load->storage, load->operands[1]);
    }
}

void prefetch_result_plane(const CacheBlock *block, Expr column)
{
    const Contraction *c = block->c;
    if (index_typical(c->columns) <= CPU_STREAMS) return;
    Bindings point = block_point(block, expr_index(c->pool, 0), column);
    for (const Store *store = c->stores; store < c->stores + c->kernel->stores.count; store++)
        if (expr_is(store->mask, true))
            prefetch_plane(block, store->buffer, store->storage,
                           expr_substitute(c->pool, store->address, &point));
}
