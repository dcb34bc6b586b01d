#include "opencl/codegen/contraction/staging/copies.h"

#include "base/numbers.h"
#include "opencl/codegen/contraction/atoms/staged_words.h"

// How the work-items share out a side: in pieces of `width` elements along the inner axis or across
// the lines. Neighbours take `run` pieces along the inner axis before they go on to the next line.
typedef struct {
    Side side;
    int width;
    bool is_across;
    int run;
    bool is_own_run; // one work-item takes the whole run instead, in as many rounds
} Pattern;

Copies copies_start(const Tiles *tiles, Expr item)
{
    const Contraction *c = tiles->contraction;
    Expr step = writer_variable(c->writer, NULL, c->steps);
    return (Copies){tiles, item, step, .words = {c, step}};
}

static int line_count(const Copies *copies, Side side)
{
    const Tiling *tiling = copies->tiles->contraction->tiling;
    return side == LEFT ? tiling_left_lines(tiling) : tiling_right_lines(tiling);
}

static int piece_count(const Copies *copies, Pattern pattern)
{
    return line_count(copies, pattern.side) * copies->tiles->contraction->tiling->depth /
           pattern.width;
}

static Copy copy_at(const Copies *copies, Pattern pattern, int round)
{
    const Tiles *tiles = copies->tiles;
    const Contraction *c = tiles->contraction;
    ExprPool *pool = c->pool;
    int lines = line_count(copies, pattern.side) / (pattern.is_across ? pattern.width : 1);
    int own = pattern.is_own_run ? pattern.run : 1;
    Expr position = index_offset(pool, copies->item, round / own * (copies->item->high + 1));
    position = index_join(pool, position, own, expr_index(pool, round % own));
    Expr runs = index_divide(pool, position, pattern.run);
    Copy copy = {pattern.side, writer_lane(c->writer, pattern.width), runs,
                 index_remainder(pool, position, pattern.run),
                 expr_less(pool, position, expr_index(pool, piece_count(copies, pattern)))};
    if (lines * pattern.run < piece_count(copies, pattern)) {
        copy.line = index_remainder(pool, runs, lines);
        copy.inner = index_join(pool, index_divide(pool, runs, lines), pattern.run, copy.inner);
    }
    Expr *widened = pattern.is_across ? &copy.line : &copy.inner;
    *widened = index_join(pool, *widened, pattern.width, copy.lane);

    Expr line = copy.line, inner = expr_add(pool, step_start(c, copies->step), copy.inner);
    if (copy.side == RIGHT && c->taps.count) {
        inner = at_tap(c, inner, index_divide(pool, line, c->tiling->columns));
        line = index_remainder(pool, line, c->tiling->columns);
    }
    Expr index = tiles_line_content(tiles, copy.side, line);
    copy.value = expr_restrict(pool, copy.mask, operand_at(c, copy.side, index, inner));
    return copy;
}

// cp.async can stop short, and fill the rest of its chunk with zeros.
static Access access_of(const Copies *copies, Copy copy)
{
    const Contraction *c = copies->tiles->contraction;
    Expr load = expr_unfilled(copy.value);
    if (load->op != OP_LOAD) return ACCESS_SCATTERED;
    Expr mask = load->operands[0];
    if (c->writer->target->has.async_copies && load == copy.value &&
        leading_lanes(c->pool, mask, copy.lane))
        mask = expr_bool(c->pool, true);
    return access_kind(c->pool, mask, load->operands[1], copy.lane);
}

static bool moves_vectors(const Copies *copies, Pattern pattern)
{
    return access_of(copies, copy_at(copies, pattern, 0)) != ACCESS_SCATTERED;
}

// Neighbouring work-items go the way in which memory is contiguous.
static Pattern chunk_pattern(const Copies *copies, Side side)
{
    const Tiles *tiles = copies->tiles;
    Pattern pattern = {side, tiles->chunk_elements, false, tiles->chunks};
    if (!moves_vectors(copies, pattern) && !runs_along_inner(tiles->contraction, side))
        pattern.run = 1;
    return pattern;
}

// What lies along the inner axis is transposed through registers, since cp.async is slow unless
// neighbours write neighbouring chunks. Neighbouring work-items take a short run of one line: a
// longer run reads global memory better, but its stores hit the same banks of local memory.
static Pattern side_by_side_pattern(const Copies *copies, Side side)
{
    enum { VECTOR_RUN = 4, ELEMENT_RUN = 8 };
    const Tiles *tiles = copies->tiles;
    Pattern across = {side, tiles->chunk_elements, true, 1},
            along = {side, tiles->chunk_elements, false, (int)min_of(VECTOR_RUN, tiles->chunks)};
    if (moves_vectors(copies, across)) return across;
    if (moves_vectors(copies, along)) return along;
    return (Pattern){side, 1, false, runs_along_inner(tiles->contraction, side) ? ELEMENT_RUN : 1};
}

static int round_count(const Copies *copies, Pattern pattern)
{
    return (int)ceil_divide(piece_count(copies, pattern), copies->item->high + 1);
}

// A work-item decodes as much of one strip as it can, for which it loads one vector and one scale.
static Pattern strip_pattern(const Copies *copies, Side side)
{
    const Tiles *tiles = copies->tiles;
    Pattern pattern = {side, tiles->chunk_elements, .is_own_run = true};
    pattern.run = (int)greatest_common_divisor(min_of(STRIP / pattern.width, tiles->chunks),
                                               round_count(copies, pattern));
    return pattern;
}

static bool is_decoded(const Copies *copies, Side side)
{
    return side == RIGHT && copies->tiles->contraction->kernel->right_bits;
}

static void hoist(const Copies *copies, Table *seen, Expr a, Expr lane)
{
    if (table_get(seen, &a, sizeof(Expr))) return;
    table_put(seen, &a, sizeof(Expr), a);
    if (a->has_data || expr_uses(a, copies->step) || expr_uses(a, lane)) {
        for (int i = 0; i < a->operand_count && a->op != OP_VARIABLE; i++)
            hoist(copies, seen, a->operands[i], lane);
    } else if (a->variables) {
        emit_scalar(copies->tiles->contraction->writer, a);
    }
}

void copies_add(Copies *copies, Side side)
{
    const Contraction *c = copies->tiles->contraction;
    if (side == RIGHT && c->tiling->swapped) {
        copies->has_asynchronous |= c->writer->target->has.async_copies;
        copies->has_synchronous |= !c->writer->target->has.async_copies;
        return;
    }
    bool is_side_by_side = copies->tiles->atom->layout == LINES_SIDE_BY_SIDE;
    Pattern pattern = (is_decoded(copies, side) ? strip_pattern
                       : is_side_by_side        ? side_by_side_pattern
                                                : chunk_pattern)(copies, side);
    bool lands_whole = pattern.is_across == is_side_by_side;
    for (int round = 0; round < round_count(copies, pattern); round++) {
        Copy copy = copy_at(copies, pattern, round);
        bool lies_so = lands_whole && access_of(copies, copy) == ACCESS_ALIGNED &&
                       expr_unfilled(copy.value)->storage == copies->tiles->element;
        copy.is_asynchronous = lies_so && c->writer->target->has.async_copies;
        copy.is_verbatim = lies_so && !copy.is_asynchronous && copy.value->op == OP_LOAD &&
                           copy.value->storage == CLF_TYPE_FLOAT16;
        copies->has_asynchronous |= copy.is_asynchronous;
        copies->has_synchronous |= !copy.is_asynchronous;
        copies->has_fills |= expr_unfilled(copy.value) != copy.value;
        if (copy.is_asynchronous)
            hoist(copies, &(Table){.arena = c->pool->arena}, copy.value, copy.lane);
        if (is_decoded(copies, side))
            collect_words(c->pool, copy.value, copy.lane, &copies->words.loads);
        ARRAY_PUSH(c->pool->arena, &copies->list, copy);
    }
}

Copies copies_of(const Copies *copies, Side side)
{
    Copies own = *copies;
    own.list.items = NULL;
    own.list.count = own.list.capacity = 0;
    for (size_t i = 0; i < copies->list.count; i++)
        if (copies->list.items[i].side == side)
            ARRAY_PUSH(copies->tiles->contraction->pool->arena, &own.list, copies->list.items[i]);
    return own;
}

static Expr destination(const Copies *copies, const Copy *copy, Expr stage)
{
    return tiles_element(copies->tiles, stage, copy->side, copy->line, copy->inner);
}

// Whether neighbouring rows of the left share chunks, as those of a picture's pixels in pairs do.
static bool rows_overlap(const Contraction *c)
{
    const Kernel *kernel = c->kernel;
    if (!kernel->rows.count || kernel->left->op != OP_LOAD) return false;
    int64_t stride = index_stride(c->pool, kernel->left->operands[1], axes_last(&kernel->rows));
    return stride > 0 && 2 * stride <= variable_extent(axes_last(&kernel->inner))->low;
}

void copy_asynchronously(const Copies *copies, Expr step, Expr stage)
{
    Writer *writer = copies->tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    if (copies->tiles->contraction->tiling->swapped && writer->target->has.async_copies)
        stage_words(copies->tiles, copies->item, step, stage);
    for (size_t i = 0; i < copies->list.count; i++) {
        const Copy *copy = &copies->list.items[i];
        if (!copy->is_asynchronous) continue;
        Expr load = expr_unfilled(copy->value);
        Expr mask = expr_replace(pool, load->operands[0], copies->step, step);
        Expr address = expr_replace(pool, load->operands[1], copies->step, step);
        Expr first =
            expr_replace(pool, destination(copies, copy, stage), copy->lane, expr_index(pool, 0));
        WriterBuffer buffer = *writer_buffer(writer, load->id, load->storage, USE_LOAD);
        bool is_reused = copy->side == LEFT && rows_overlap(copies->tiles->contraction);
        const char *from = expr_is(mask, true) && load == copy->value && !is_reused
                               ? emit_pointer(writer, &buffer, address, copy->lane)
                               : emit_byte_address(writer, buffer, address);
        const char *to = emit_scalar(writer, index_scale(pool, first, element_size(load->storage)));

        Expr has_first = expr_replace(pool, mask, copy->lane, expr_index(pool, 0));
        const char *is_real = emit_scalar(writer, has_first), *guard = "";
        if (!expr_is(copy->mask, true))
            guard = writer_format(writer, "if (%s) ", emit_scalar(writer, copy->mask));
        if (load != copy->value)
            write_line(writer, "%scopy_chunk_or_fill(tiles_address + %s, %s, %s, %s);", guard, to,
                       from, is_real, emit_scalar(writer, copy->value->operands[2]));
        else if (expr_is(mask, true) && !is_reused)
            write_line(writer, "%scopy_chunk(tiles_address + %s, %s);", guard, to, from);
        else if (has_first != mask || is_reused)
            write_line(writer, "%scopy_%sbytes(tiles_address + %s, %s, %s ? %s * %d : 0);", guard,
                       is_reused ? "reused_" : "", to, from, is_real,
                       emit_scalar(writer, leading_lanes(pool, mask, copy->lane)),
                       element_size(load->storage));
        else
            write_line(writer, "%scopy_chunk_or_zeros(tiles_address + %s, %s, %s);", guard, to,
                       from, is_real);
    }
}

// At some step a chunk may be all padding, and then it is no load.
static bool is_verbatim(const Copy *copy, Expr value)
{
    return copy->is_verbatim && value->op == OP_LOAD;
}

// As with an expression, its name is reused while its scope is open.
static const char *verbatim_chunk(Writer *writer, Expr load, Expr lane)
{
    Expr key = expr_call(writer->pool, "halves", load, NULL);
    const char *name = writer_recall(writer, key);
    if (name) return name;
    return writer_remember(
        writer, key, write_declaration(writer, "uint4", "chunk", emit_halves(writer, load, lane)));
}

static void store_piece(const Copies *copies, const Copy *copy, Expr value, Expr stage)
{
    const Tiles *tiles = copies->tiles;
    Writer *writer = tiles->contraction->writer;
    Expr address = destination(copies, copy, stage);
    bool decodes = is_decoded(copies, copy->side) && value->op == OP_DEQUANTIZE &&
                   tiles->element == CLF_TYPE_FLOAT16;
    if (!decodes && !is_verbatim(copy, value)) {
        emit_store(writer, (Store){tiles->array, tiles->element, copy->mask, address, value},
                   copy->lane);
        return;
    }
    const char *halves = (decodes ? emit_halves : verbatim_chunk)(writer, value, copy->lane);
    WriterBuffer array = *writer_buffer(writer, tiles->array, tiles->element, USE_STORE);
    const char *pointer = emit_pointer(writer, &array, address, copy->lane);
    write_line(writer, "if (%s) *(local uint4 *)(%s) = %s;", emit_scalar(writer, copy->mask),
               pointer, halves);
}

void copy_synchronously(const Copies *copies, Expr step, Expr stage)
{
    Writer *writer = copies->tiles->contraction->writer;
    words_load(&copies->words, step);
    if (stage && copies->tiles->contraction->tiling->swapped && !writer->target->has.async_copies)
        stage_words(copies->tiles, copies->item, step, stage);
    for (size_t i = 0; i < copies->list.count; i++) {
        const Copy *copy = &copies->list.items[i];
        if (copy->is_asynchronous) continue;
        Expr value = expr_replace(writer->pool, copy->value, copies->step, step);
        if (is_verbatim(copy, value))
            verbatim_chunk(writer, value, copy->lane);
        else if (!is_decoded(copies, copy->side))
            emit_vector(writer, value, copy->lane);
        if (stage) store_piece(copies, copy, value, stage);
    }
}

void load_early(const Copies *copies, Expr step)
{
    const Contraction *c = copies->tiles->contraction;
    for (size_t i = 0; i < copies->list.count; i++) {
        const Copy *copy = &copies->list.items[i];
        Expr load = copy->value;
        if (copy->is_asynchronous || load->op != OP_LOAD || load->storage != c->kernel->types.sum)
            continue;
        writer_pin_loads(c->writer, load);
        emit_vector(c->writer, expr_replace(c->pool, load, copies->step, step), copy->lane);
    }
}
