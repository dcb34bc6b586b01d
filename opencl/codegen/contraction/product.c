#include "opencl/codegen/contraction/product.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/items.h"

#include <math.h>

// One variable for several axes. Flattening before tiling lets the digits of a dense tensor's
// address join again: a 1x1 convolution becomes a plain matrix product.
static Expr flatten(Writer *writer, const Axes *axes, Bindings *bindings)
{
    Expr variable = writer_variable(writer, NULL, axes_extent(writer->pool, axes));
    axes_bind(writer->pool, axes, variable, bindings);
    return variable;
}

// The same for rows whose lines have spare ones (taps.h).
static void flatten_padded_rows(Contraction *c, Bindings *bindings)
{
    ExprPool *pool = c->pool;
    Axes lines = c->kernel->rows;
    Expr pixel = lines.variables[--lines.count], length = c->taps.padded_line;
    c->rows = expr_multiply(pool, axes_extent(pool, &lines), length);
    c->row = writer_variable(c->writer, NULL, c->rows);
    axes_bind(pool, &lines, expr_divide(pool, c->row, length), bindings);
    bind_variable(bindings, pixel, expr_remainder(pool, c->row, length));
}

static Expr flat_formula(ExprPool *pool, Expr formula, const Bindings *flat, Expr is_real)
{
    ExprList checks = {0};
    formula = expr_substitute(pool, formula, flat);
    expr_collect(pool, formula, OP_CHECK, &checks);
    return checks.count ? expr_restrict(pool, is_real, formula) : formula;
}

// A spare row stores nothing, and checks no index. It loads what the line's last real row does,
// which needs no mask, so that rows still share their loads of a bias.
static void flatten_epilogue(Contraction *c, Bindings flat)
{
    ExprPool *pool = c->pool;
    const Kernel *kernel = c->kernel;
    Expr is_real = expr_bool(pool, true);
    if (c->taps.count) {
        Expr *pixel = &flat.of[axes_last(&kernel->rows)->id];
        is_real = expr_less(pool, *pixel, c->taps.line);
        *pixel = expr_minimum(pool, *pixel, index_offset(pool, c->taps.line, -1));
    }
    c->stores = arena_copy(pool->arena, kernel->stores.items, kernel->stores.count, sizeof(Store));
    for (Store *store = c->stores; store < c->stores + kernel->stores.count; store++) {
        Expr *parts[] = {&store->mask, &store->address, &store->value};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            *parts[i] = flat_formula(pool, *parts[i], &flat, is_real);
        store->mask = expr_and(pool, store->mask, is_real);
    }
    for (int i = 1; kernel->reduces_rows && i < kernel->result_count; i++) {
        Result *result = &c->row_results[c->row_result_count++];
        *result = kernel->results[i];
        result->body = flat_formula(pool, result->body, &flat, is_real);
    }
}

static Expr count_patches(Contraction *c)
{
    const PixelRead *read = &c->kernel->window->pixel_read;
    WindowSizes sizes = window_sizes(c->pool, c->kernel);
    c->patch = patch_for(c->writer->target, &sizes, c->tiling);
    for (int axis = 0; axis < read->count; axis++)
        c->patch_counts[axis] = index_ceil_divide(
            c->pool, axis_outputs(c->pool, &read->along[axis]), c->patch.outputs[axis]);
    return index_product(c->pool, c->patch_counts, read->count);
}

Contraction as_matrices(Writer *writer, const Kernel *kernel, const Tiling *tiling)
{
    ExprPool *pool = writer->pool;
    Bindings flat = {0};
    Contraction c = {writer, pool, kernel, tiling};
    c.batch = flatten(writer, &kernel->outer, &flat);
    if (tiling->taps) {
        c.taps = kernel_taps(pool, kernel);
        flatten_padded_rows(&c, &flat);
    } else {
        c.row = flatten(writer, &kernel->rows, &flat);
        c.rows = axes_extent(pool, &kernel->rows);
    }
    c.column = flatten(writer, &kernel->columns, &flat);
    c.inner = flatten(writer, &kernel->inner, &flat);
    c.columns = axes_extent(pool, &kernel->columns);
    c.depth = axes_extent(pool, &kernel->inner);
    c.tile_counts[0] = axes_extent(pool, &kernel->outer);
    c.tile_counts[1] =
        kernel->window ? count_patches(&c) : index_ceil_divide(pool, c.rows, tiling->rows);
    c.tile_counts[2] = index_ceil_divide(pool, c.columns, tiling->columns);
    c.tiles = index_product(pool, c.tile_counts, COUNT_OF(c.tile_counts));
    c.steps = index_ceil_divide(pool, c.depth, tiling_stride(tiling));
    c.operands[LEFT] = expr_substitute(pool, kernel->left, &flat);
    c.operands[RIGHT] = expr_substitute(pool, kernel->right, &flat);
    flatten_epilogue(&c, flat);
    return c;
}

// How many tiles wide a band is, or 0 for no bands. The tiles that run together then make about a
// square, and so fetch the least.
static int64_t band_width(const Contraction *c)
{
    const Target *target = c->writer->target;
    const Tiling *tiling = c->tiling;
    double right_bytes = (double)index_typical(c->depth) * (double)index_typical(c->columns) *
                         element_size(c->kernel->types.right);
    if (target_is_cpu(target) || right_bytes <= target->family->cached_bytes ||
        expr_is(c->tile_counts[1], 1) || c->kernel->reduces_rows)
        return 0;
    int64_t width = lround(sqrt((double)target->compute_units * tiling->rows / tiling->columns));
    return index_typical(c->tile_counts[2]) > width ? width : 0;
}

// Takes a row and a column of tiles to those that have the same place in the order of bands: down
// one band of columns, and then down the next. The last may be narrower.
static void walk_in_bands(const Contraction *c, int64_t width, Expr *row, Expr *column)
{
    ExprPool *pool = c->pool;
    c->writer->walks_in_bands = true;
    Expr place = index_flatten(pool, (Expr[]){*row, *column}, c->tile_counts + 1, 2);
    Expr area = index_scale(pool, c->tile_counts[1], width);
    Expr first = index_scale(pool, expr_divide(pool, place, area), width);
    Expr within = expr_remainder(pool, place, area);
    Expr is_narrow = expr_less(pool, c->tile_counts[2], index_offset(pool, first, width));
    Expr narrow =
        expr_maximum(pool, index_remainder(pool, c->tile_counts[2], width), expr_index(pool, 1));
    *row = expr_select(pool, is_narrow, expr_divide(pool, within, narrow),
                       index_divide(pool, within, width));
    *column = expr_add(pool, first,
                       expr_select(pool, is_narrow, expr_remainder(pool, within, narrow),
                                   index_remainder(pool, within, width)));
}

static void enter_patch(Contraction *c)
{
    int count = c->kernel->window->pixel_read.count;
    index_unflatten(c->pool, c->row_tile, c->patch_counts, count, c->patch_at);
    for (int axis = 0; axis < count; axis++)
        c->patch_at[axis] =
            write_variable(c->writer, writer_format(c->writer, "patch%d", axis),
                           c->patch_counts[axis], emit_scalar(c->writer, c->patch_at[axis]));
}

// Neighbouring work-groups share their rows, which then come from the cache.
void enter_tile(Contraction *c, Expr position)
{
    static const char *const names[] = {"batch", "row_tile", "column_tile"};
    enum { COUNT = 4 };
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    Expr at[COUNT], extents[COUNT] = {c->tile_counts[0], c->tile_counts[1], c->tile_counts[2],
                                      expr_index(pool, tiling->split)};
    index_unflatten(pool, position, extents, COUNT, at);
    int64_t band = band_width(c);
    if (band) walk_in_bands(c, band, &at[1], &at[2]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        at[i] = write_variable(c->writer, names[i], extents[i], emit_scalar(c->writer, at[i]));
    c->own_batch = at[0];
    c->row_tile = at[1];
    c->column_tile = at[2];
    // The shares go forwards in a reversed kernel too, since the last waits for the others.
    c->share = write_variable(c->writer, "share", extents[3],
                              writer_format(c->writer, "(uint)group_id %% %d", tiling->split));
    if (c->kernel->window) enter_patch(c);
    c->tile = index_divide(pool, position, tiling->split);
}

static int64_t tap_depth(const Contraction *c)
{
    return variable_extent(axes_last(&c->kernel->inner))->value;
}

Expr step_start(const Contraction *c, Expr step)
{
    ExprPool *pool = c->pool;
    Expr among_all = expr_add(pool, expr_multiply(pool, c->share, c->steps), step);
    Expr start = index_scale(pool, among_all, c->tiling->depth);
    if (!c->taps.count) return start;
    return index_join(pool, index_divide(pool, start, tap_depth(c)), tap_depth(c) * c->taps.count,
                      index_remainder(pool, start, tap_depth(c)));
}

Expr at_tap(const Contraction *c, Expr inner, Expr tap)
{
    return c->taps.count ? index_join(c->pool, tap, tap_depth(c), inner) : inner;
}

uint32_t private_sums(const Contraction *c, const char *name, int64_t lines, int length)
{
    return writer_array(c->writer, "private", name, c->kernel->types.sum, lines * length,
                        CACHE_LINE);
}

Expr load_sums(const Contraction *c, uint32_t array, Expr address)
{
    return expr_load(c->pool, array, c->kernel->types.sum, expr_bool(c->pool, true), address);
}

void write_multiply_add(Writer *writer, ExprType type, int width, const char *sum, const char *left,
                        const char *right)
{
    if (type == TYPE_FLOAT) {
        write_line(writer, "%s += %s * %s;", sum, left, right);
        return;
    }
    const Target *target = writer->target;
    const char *function = "dot", *words = type_name(writer, type, width);
    writer->code->libraries |= LIBRARY_BLOCKS;
    if (target_is_cpu(target)) {
        writer->code->libraries |= LIBRARY_CPU_DOTS;
        function = target->byte_dots == BYTE_DOTS_QUADS ? "quad_dot" : "wide_dot";
    }
    write_line(writer, "%s = %s_%s((%s)(%s), %s, %s);", sum, function, words, words, left, right,
               sum);
}

static int terms_in_step(const Contraction *c) { return c->tiling->depth / c->tiling->slices; }

bool carries_sums(const Contraction *c)
{
    enum { LONGEST_PLAIN_SUM = 5120 }; // off by 5e-5 at worst
    return sum_type(c) == TYPE_FLOAT && c->steps->high > LONGEST_PLAIN_SUM / terms_in_step(c);
}

void carry_after_step(const Contraction *c, const Carry *carry, Expr step)
{
    enum { TERMS_BETWEEN_CARRIES = 512 };
    carry_periodically(carry, step, TERMS_BETWEEN_CARRIES / terms_in_step(c));
}

Expr first_pixel(const Contraction *c, int axis)
{
    const PixelAxis *along = &c->kernel->window->pixel_read.along[axis];
    if (c->patch.is_whole[axis]) return expr_index(c->pool, 0);
    return index_join(c->pool, c->patch_at[axis], c->patch.outputs[axis] * along->stride,
                      expr_index(c->pool, along->tap->low));
}

// Nothing reads the rows that lie in the padding or past the patch, so they repeat others.
static Expr pixel_at(const Contraction *c, Expr row)
{
    ExprPool *pool = c->pool;
    const PixelRead *read = &c->kernel->window->pixel_read;
    Expr box[MAX_PIXEL_AXES], image[MAX_PIXEL_AXES], at[MAX_PIXEL_AXES];
    for (int axis = 0; axis < read->count; axis++) {
        box[axis] = expr_index(pool, c->patch.pixels[axis]);
        image[axis] = read->along[axis].pixels;
    }
    index_unflatten(pool, expr_remainder(pool, row, index_product(pool, box, read->count)), box,
                    read->count, at);
    for (int axis = 0; axis < read->count; axis++) {
        Expr pixel = expr_add(pool, first_pixel(c, axis), at[axis]);
        at[axis] = expr_minimum(pool, expr_maximum(pool, pixel, expr_index(pool, 0)),
                                index_offset(pool, image[axis], -1));
    }
    return index_flatten(pool, at, image, read->count);
}

Expr row_at(const Contraction *c, Expr row)
{
    if (c->kernel->window) return pixel_at(c, row);
    return tile_position(c->pool, c->row_tile, c->tiling->rows, row, c->rows);
}

// A halo past the last row wraps round to the first, which is the same padding or is not used.
static Expr line_at(const Contraction *c, Expr line)
{
    if (!c->taps.count) return row_at(c, line);
    Expr first = row_at(c, expr_index(c->pool, 0));
    return expr_remainder(c->pool, expr_add(c->pool, first, line), c->rows);
}

Expr column_at(const Contraction *c, Expr column)
{
    return index_join(c->pool, c->column_tile, c->tiling->columns, column);
}

static Expr is_below(ExprPool *pool, Expr position, Expr extent, int multiple)
{
    return expr_less(pool, position, index_round_up(pool, extent, multiple));
}

Expr operand_at(const Contraction *c, Side side, Expr index, Expr inner)
{
    ExprPool *pool = c->pool;
    WeightPacking padding = {1, 1};
    if (side == RIGHT && c->kernel->right_is_packed)
        padding = packing_for(c->writer->target, c->kernel->types);
    Expr mask = is_below(pool, inner, c->depth, padding.inner_multiple);
    Bindings bindings = {0};
    bind_variable(&bindings, c->batch, c->own_batch);
    bind_variable(&bindings, c->inner, inner);
    if (side == LEFT) {
        bind_variable(&bindings, c->row, line_at(c, index));
    } else {
        bind_variable(&bindings, c->column, column_at(c, index));
        mask = expr_and(pool, mask, is_below(pool, column_at(c, index), c->columns, padding.panel));
    }
    Expr value = expr_substitute(pool, c->operands[side], &bindings);
    // Any word times the right's zeros is 0.
    bool may_be_any = side == LEFT && sum_type(c) == TYPE_INT;
    return (may_be_any ? expr_restrict : expr_guard)(pool, mask, value);
}

bool runs_along_inner(const Contraction *c, Side side)
{
    Expr operand = expr_unfilled(c->operands[side]);
    return operand->op == OP_LOAD && index_stride(c->pool, operand->operands[1], c->inner) == 1;
}

bool runs_along_columns(const Contraction *c, Expr address)
{
    return !expr_is_constant(c->column) && !address->has_data &&
           index_stride(c->pool, address, c->column) == 1;
}
