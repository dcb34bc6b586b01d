#include "opencl/codegen/attention/head.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/items.h"
#include "opencl/kernel/tiling.h"

#include <float.h>
#include <math.h>

enum { SHARE_MULTIPLE = 16 }; // of keys, which keeps vectors along them aligned

Head head_of(Writer *writer, const Kernel *kernel)
{
    ExprPool *pool = writer->pool;
    Expr keys = variable_extent(kernel->inner.variables[0]);
    Head head = {writer,
                 pool,
                 kernel,
                 axes_extent(pool, &kernel->outer),
                 axes_extent(pool, &kernel->rows),
                 keys,
                 (int)variable_extent(kernel->inner.variables[1])->value,
                 (int)variable_extent(kernel->columns.variables[0])->value,
                 .shares = 1,
                 .keys = keys};
    if (!kernel->attention.is_split) return head;
    head.channels -= SHARE_COLUMNS;
    head.shares = (int)variable_extent(axes_last(&kernel->outer))->value;
    head.keys = index_round_up(pool, index_ceil_divide(pool, keys, head.shares), SHARE_MULTIPLE);
    return head;
}

int64_t head_groups(const Head *head, int queries)
{
    return index_typical(head->heads) * ceil_divide(index_typical(head->queries), queries);
}

int head_even_tile(const Head *head, int most)
{
    return (int)ceil_divide(head->queries->high, ceil_divide(head->queries->high, most));
}

static Bindings at_query(const Head *head, Expr position)
{
    Bindings bindings = head->bindings;
    axes_bind(head->pool, &head->kernel->rows, position, &bindings);
    return bindings;
}

// Past the last query, that one's masks are read again.
static Bindings at_own_query(const Head *head, Expr query)
{
    ExprPool *pool = head->pool;
    return at_query(head, expr_minimum(pool, expr_add(pool, head->first_query, query),
                                       index_offset(pool, head->queries, -1)));
}

// Sets the plain keys, and returns the needed ones, both counted from the head's first.
static Expr join_ranges(Head *head, int queries)
{
    Writer *writer = head->writer;
    const Expr *operands = head->kernel->attention.operands;
    Expr count = expr_index(head->pool, queries);
    write_line(writer, "int needed_keys = 0, plain_keys = INT_MAX;");
    write_line(writer, "#pragma unroll 16");
    Bindings bindings = at_own_query(head, emit_loop(writer, "query", count, count));
    Expr needed = expr_substitute(head->pool, operands[ATTENTION_NEEDED_KEYS], &bindings);
    Expr plain = expr_substitute(head->pool, operands[ATTENTION_PLAIN_KEYS], &bindings);
    write_line(writer, "needed_keys = max(needed_keys, %s);", emit_scalar(writer, needed));
    write_line(writer, "plain_keys = min(plain_keys, %s);", emit_scalar(writer, plain));
    write_close(writer);
    Expr extent = expr_index(head->pool, head->all_keys->high + 1);
    head->plain_keys = writer_variable(writer, "plain_keys", extent);
    return writer_variable(writer, "needed_keys", extent);
}

static void choose_keys(Head *head, int queries)
{
    ExprPool *pool = head->pool;
    bool has_ranges = attention_has_ranges(&head->kernel->attention);
    head->first_key = expr_index(pool, 0);
    if (head->shares == 1 && !has_ranges) return;
    if (head->shares > 1)
        head->first_key =
            expr_multiply(pool, head->bindings.of[axes_last(&head->kernel->outer)->id], head->keys);
    Expr end = has_ranges ? join_ranges(head, queries) : head->all_keys;
    Expr rest = expr_subtract(pool, end, head->first_key);
    Expr own = expr_maximum(pool, expr_minimum(pool, rest, head->keys), expr_index(pool, 0));
    head->keys = write_variable(head->writer, "own_keys", expr_index(pool, head->keys->high + 1),
                                emit_scalar(head->writer, own));
}

// `at` is a head and a tile of its queries.
static void enter_task(Head *head, const Expr at[2], const Expr extents[2], int queries)
{
    Writer *writer = head->writer;
    Expr own = write_variable(writer, "head", extents[0], emit_scalar(writer, at[0]));
    Expr tile = write_variable(writer, "query_tile", extents[1], emit_scalar(writer, at[1]));
    axes_bind(head->pool, &head->kernel->outer, own, &head->bindings);
    head->first_query = index_scale(head->pool, tile, queries);
    choose_keys(head, queries);
}

// Under a causal mask the last queries need the most keys. If they go first, the launch ends
// evenly. A GPU takes a few heads at a time, so that their keys and values stay in its cache.
static void order_longest_first(const Head *head, Expr group, const Expr extents[2], Expr out_at[2])
{
    enum { HEADS_IN_BAND = 8 };
    ExprPool *pool = head->pool;
    int64_t band = target_is_cpu(head->writer->target)
                       ? 1
                       : greatest_common_divisor(index_divisor(extents[0]), HEADS_IN_BAND);
    Expr at[3],
        counts[] = {index_divide(pool, extents[0], band), extents[1], expr_index(pool, band)};
    index_unflatten(pool, group, counts, 3, at);
    out_at[0] = index_join(pool, at[0], band, at[2]);
    out_at[1] = expr_subtract(pool, index_offset(pool, extents[1], -1), at[1]);
}

// Neighbouring work-groups share their keys and values, which then come from the cache.
void head_launch(Head *head, int queries, int group_size)
{
    ExprPool *pool = head->pool;
    Expr group, at[2], extents[] = {head->heads, index_ceil_divide(pool, head->queries, queries)};
    write_launch(head->writer, index_product(pool, extents, 2), group_size, &group, &head->item);
    index_unflatten(pool, group, extents, 2, at);
    if (attention_has_ranges(&head->kernel->attention))
        order_longest_first(head, group, extents, at);
    enter_task(head, at, extents, queries);
}

void head_launch_items(Head *head, int queries)
{
    Expr at[2], extents[] = {head->heads, index_ceil_divide(head->pool, head->queries, queries)};
    open_items(head->writer, extents, 2, at);
    enter_task(head, at, extents, queries);
}

static void prefetch_lines(const Head *head, AttentionOperand operand, int length)
{
    enum { MOST_KEYS = 256, LINE_BYTES = 128 };
    ExprPool *pool = head->pool;
    Expr load = head->kernel->attention.operands[operand];
    if (load->op != OP_LOAD || load->operands[0]->has_data || load->operands[1]->has_data) return;
    int64_t line = LINE_BYTES / element_size(load->storage), lines = ceil_divide(length, line);
    int64_t count = lines * min_of(head->keys->high, MOST_KEYS);
    for (int64_t first = 0; first < count; first += head->item->high + 1) {
        Expr position = index_offset(pool, head->item, first);
        emit_prefetch(
            head->writer, "L2",
            head_operand(head, operand, index_divide(pool, position, lines),
                         index_scale(pool, index_remainder(pool, position, lines), line)));
    }
}

void head_prefetch(const Head *head)
{
    if (!head->writer->target->has.prefetch || !head->kernel->is_short || head->plain_keys ||
        index_typical(head->all_keys) < KEYS_FOR_EACH_QUERY * index_typical(head->queries))
        return;
    prefetch_lines(head, ATTENTION_KEY, head->depth);
    prefetch_lines(head, ATTENTION_VALUE, head->channels);
    writer_await_links(head->writer, true);
}

Expr head_element(const Head *head, AttentionOperand operand, Expr line, Expr element)
{
    ExprPool *pool = head->pool;
    const Kernel *kernel = head->kernel;
    bool is_query = operand == ATTENTION_QUERY, is_value = operand == ATTENTION_VALUE;
    line = expr_add(pool, is_query ? head->first_query : head->first_key, line);
    Bindings bindings = is_query ? at_query(head, line) : head->bindings;
    if (!is_query) bind_variable(&bindings, kernel->inner.variables[0], line);
    bind_variable(&bindings, is_value ? kernel->columns.variables[0] : kernel->inner.variables[1],
                  element);
    Expr length = expr_index(pool, is_value ? head->channels : head->depth);
    return expr_guard(pool, expr_less(pool, element, length),
                      expr_substitute(pool, kernel->attention.operands[operand], &bindings));
}

Expr head_operand(const Head *head, AttentionOperand operand, Expr line, Expr element)
{
    ExprPool *pool = head->pool;
    Expr count = operand == ATTENTION_QUERY ? expr_subtract(pool, head->queries, head->first_query)
                                            : head->keys;
    return expr_guard(pool, expr_less(pool, line, count),
                      head_element(head, operand, line, element));
}

static Expr masked_score(const Head *head, Expr query, Expr key, Expr product)
{
    ExprPool *pool = head->pool;
    Bindings bindings = at_own_query(head, query);
    bind_variable(&bindings, head->kernel->inner.variables[0],
                  expr_add(pool, head->first_key, key));
    bind_variable(&bindings, attention_product(pool), product);
    return expr_substitute(pool, head->kernel->results[0].body, &bindings);
}

const char *head_weight(const Head *head, const char *type, const char *score, const char *peak)
{
    Expr rate = expr_float(head->pool, head->kernel->attention.sharpness / logf(2));
    return writer_format(head->writer, "softmax_weight_%s(%s, %s, %s)", type, score, peak,
                         emit_scalar(head->writer, rate));
}

Expr head_lowest_peak(const Head *head) { return expr_float(head->pool, -FLT_MAX); }

Expr head_higher(ExprPool *pool, Expr peak, Expr score)
{
    return expr_select(pool, expr_less(pool, peak, score), score, peak);
}

Expr head_result(const Head *head, Expr sum, Expr total)
{
    return attention_result(head->pool, &head->kernel->attention, sum, total);
}

static void store_column(const Head *head, Expr query, Expr column, Expr mask, Expr value,
                         Expr lane)
{
    ExprPool *pool = head->pool;
    const Kernel *kernel = head->kernel;
    query = expr_add(pool, head->first_query, query);
    Point point = {at_query(head, query),
                   expr_and(pool, expr_less(pool, query, head->queries), mask)};
    bind_variable(&point.bindings, kernel->columns.variables[0], column);
    bind_variable(&point.bindings, kernel->results[0].variable, value);
    emit_stores(head->writer, kernel->stores.items, kernel->stores.count, &point, 1, lane);
}

void head_store(const Head *head, Expr query, Expr channel, Expr result, Expr lane)
{
    Expr exists = expr_less(head->pool, channel, expr_index(head->pool, head->channels));
    store_column(head, query, channel, exists, result, lane);
}

void head_store_share(const Head *head, Expr query, Expr member, Expr peak, Expr total)
{
    if (head->shares == 1) return;
    ExprPool *pool = head->pool;
    Expr zero = expr_index(pool, 0), is_first = expr_equal(pool, member, zero);
    store_column(head, query, expr_index(pool, head->channels + SHARE_PEAK), is_first, peak, zero);
    store_column(head, query, expr_index(pool, head->channels + SHARE_TOTAL), is_first, total,
                 zero);
}

Expr head_loop(const Head *head, const char *name, int count)
{
    Expr extent = expr_index(head->pool, count);
    write_line(head->writer, "#pragma unroll%s", head->emulates ? " 1" : "");
    return emit_loop(head->writer, name, extent, extent);
}

static Expr full_steps(const Head *head, int keys)
{
    if (head->keys->high <= keys) return expr_index(head->pool, 0);
    Expr steps = index_ceil_divide(head->pool, head->keys, keys);
    return expr_maximum(head->pool, index_offset(head->pool, steps, -1), expr_index(head->pool, 0));
}

bool open_full_steps(const Head *head, int keys, KeyStep *out_step)
{
    Expr count = full_steps(head, keys);
    if (expr_is(count, 0)) return false;
    emit_scalar(head->writer, count);
    write_line(head->writer, "#pragma unroll 1");
    Expr number = emit_loop(head->writer, "step", count, count);
    *out_step = (KeyStep){number, index_scale(head->pool, number, keys), keys};
    return true;
}

KeyStep last_step(const Head *head, int keys, int multiple)
{
    Expr number = full_steps(head, keys), first = index_scale(head->pool, number, keys);
    int64_t most = expr_subtract(head->pool, head->keys, first)->high;
    return (KeyStep){number, first, (int)min_of(keys, round_up(most, multiple)), true};
}

Expr step_score(const Head *head, const KeyStep *step, Expr query, Expr key, Expr product)
{
    ExprPool *pool = head->pool;
    if (step->is_plain)
        return expr_replace(pool, head->kernel->attention.operands[ATTENTION_PLAIN_SCORE],
                            attention_product(pool), product);
    key = expr_add(pool, step->first_key, key);
    if (!step->is_masked) return masked_score(head, query, key, product);
    Expr last = index_offset(pool, expr_subtract(pool, head->all_keys, head->first_key), -1);
    Expr existing = expr_minimum(pool, key, last);
    return expr_select(pool, expr_less(pool, key, head->keys),
                       masked_score(head, query, existing, product), expr_float(pool, -INFINITY));
}

void write_scores(const Head *head, const KeyStep *step,
                  void (*write)(const void *form, const KeyStep *step), const void *form)
{
    Writer *writer = head->writer;
    ExprPool *pool = head->pool;
    int depth = writer->depth;
    if (head->plain_keys && !step->is_masked) {
        Expr first = expr_add(pool, head->first_key, step->first_key);
        KeyStep plain = *step;
        plain.is_plain = true;
        emit_if(writer,
                expr_less(pool, index_offset(pool, first, step->keys - 1), head->plain_keys));
        write(form, &plain);
        write_else(writer);
    }
    write(form, step);
    write_close_to(writer, depth);
}

void running_start(const Head *head, const Running *running)
{
    Writer *writer = head->writer;
    int depth = writer->depth, rows = running->rows;
    const char *lowest = emit_scalar(writer, head_lowest_peak(head));
    // The twins' loops stay loops. If an array that they index starts the same in all work-items,
    // PoCL 7.1 takes it to stay so, and gives every work-item the last one's elements.
    const char *zero = head->emulates ? "(float)(get_local_id(0) >> 16)" : "0";
    write_line(writer, "float totals[%d], peaks[%d];", rows, rows);
    if (running->is_carried) {
        write_line(writer, "volatile float carried_totals[%d], carried_peaks[%d];", rows, rows);
        write_line(writer, "volatile %s carried_sums[%d][%d];",
                   type_name(writer, TYPE_FLOAT, running->width), rows, running->columns);
    }
    head_loop(head, "row", rows);
    write_line(writer, "totals[row] = %s;", zero);
    write_line(writer, "peaks[row] = %s + %s;", lowest, zero);
    if (running->is_carried) {
        write_line(writer, "carried_totals[row] = totals[row];");
        write_line(writer, "carried_peaks[row] = peaks[row];");
        head_loop(head, "c", running->columns);
        write_line(writer, "carried_sums[row][c] = %s;", zero);
    }
    write_close_to(writer, depth);
}

// Opens a loop over the rows, in which `fade` takes what was carried to the present peak.
static void open_fading_rows(const Head *head, const Running *running)
{
    head_loop(head, "row", running->rows);
    write_line(head->writer, "float fade = %s;",
               head_weight(head, "float", "carried_peaks[row]", "peaks[row]"));
}

void running_carry(const Head *head, const Running *running, const KeyStep *step)
{
    if (!running->is_carried) return;
    Writer *writer = head->writer;
    int depth = writer->depth;
    emit_if_period_ends(writer, step->number, KEYS_BETWEEN_CARRIES / step->keys);
    open_fading_rows(head, running);
    write_line(writer, "carried_peaks[row] = peaks[row];");
    write_line(writer, "carried_totals[row] *= fade;");
    write_carry(writer, 1, "carried_totals[row]", "totals[row]");
    head_loop(head, "c", running->columns);
    write_line(writer, "carried_sums[row][c] *= fade;");
    write_carry(writer, running->width, "carried_sums[row][c]", running->sum);
    write_close_to(writer, depth);
}

void running_finish(const Head *head, const Running *running)
{
    if (!running->is_carried) return;
    Writer *writer = head->writer;
    int depth = writer->depth;
    open_fading_rows(head, running);
    write_line(writer, "totals[row] += carried_totals[row] * fade;");
    head_loop(head, "c", running->columns);
    write_line(writer, "%s += carried_sums[row][c] * fade;", running->sum);
    write_close_to(writer, depth);
}

// In attention, the twins have copy_chunk_or_zeros too (library/warp.cl).
static bool copies_chunks(const Head *head)
{
    return head->writer->target->has.async_copies || head->writer->target->has.emulation;
}

uint32_t declare_tiles_array(const Head *head, clf_data_type element, int64_t chunks, int alignment)
{
    uint32_t array = writer_array(head->writer, "local", "tiles", element,
                                  chunks * CHUNK_BYTES / element_size(element), alignment);
    if (copies_chunks(head) || head->writer->target->has.inline_ptx)
        write_line(head->writer, "uint tiles_address = shared_address(tiles);");
    return array;
}

// Either way, the same chunk of eight neighbouring lines lies in eight different banks.
Expr lines_chunk(const Head *head, const Lines *lines, Expr line, Expr chunk)
{
    ExprPool *pool = head->pool;
    if (lines->plane_lines && lines->pitch > BANK_CHUNKS) {
        Expr plane = index_divide(pool, chunk, BANK_CHUNKS);
        Lines first = {.start = lines->start, .pitch = BANK_CHUNKS};
        return index_join(
            pool, plane, (int64_t)lines->plane_lines * BANK_CHUNKS,
            lines_chunk(head, &first, line, index_remainder(pool, chunk, BANK_CHUNKS)));
    }
    if (lines->pitch > 1 && !(lines->pitch & (lines->pitch - 1))) {
        int64_t period = min_of(lines->pitch, BANK_CHUNKS);
        Expr pattern =
            index_remainder(pool, index_divide(pool, line, BANK_CHUNKS / period), period);
        chunk =
            index_join(pool, index_divide(pool, chunk, period), period,
                       expr_binary(pool, OP_XOR, index_remainder(pool, chunk, period), pattern));
    }
    return expr_add(pool, lines->start, index_join(pool, line, lines->pitch, chunk));
}

static int chunk_elements(const Lines *lines) { return CHUNK_BYTES / element_size(lines->element); }

Expr lines_address(const Head *head, const Lines *lines, Expr line, Expr chunk, Expr element)
{
    return index_join(head->pool, lines_chunk(head, lines, line, chunk), chunk_elements(lines),
                      element);
}

Expr lines_load(const Head *head, const Lines *lines, Expr line, Expr chunk, Expr lane)
{
    return expr_load(head->pool, lines->array, lines->element, expr_bool(head->pool, true),
                     lines_address(head, lines, line, chunk, lane));
}

static bool can_copy_as_it_lies(const Head *head, const Lines *lines, Expr value, Expr lane)
{
    return copies_chunks(head) && value->op == OP_LOAD && value->storage == lines->element &&
           access_kind(head->pool, value->operands[0], value->operands[1], lane) == ACCESS_ALIGNED;
}

void lines_fetch(const Head *head, const Lines *lines, AttentionOperand operand, Expr first,
                 int count)
{
    Writer *writer = head->writer;
    ExprPool *pool = head->pool;
    int depth = writer->depth;
    // If each round takes whole lines, a work-item's addresses in all are a constant apart.
    int64_t items = head->item->high + 1;
    int places = items % lines->pitch ? lines->chunks : lines->pitch;
    int64_t chunks = (int64_t)count * places;
    Expr round = head_loop(head, "round", (int)ceil_divide(chunks, items));
    Expr position = index_join(pool, round, items, head->item);
    if (chunks % items) emit_if(writer, expr_less(pool, position, expr_index(pool, chunks)));
    Expr line = index_divide(pool, position, places),
         chunk = index_remainder(pool, position, places);
    if (places > lines->chunks)
        emit_if(writer, expr_less(pool, chunk, expr_index(pool, lines->chunks)));
    Expr lane = writer_lane(writer, chunk_elements(lines));
    Expr element = index_join(pool, chunk, chunk_elements(lines), lane);
    if (lines->first_element) element = expr_add(pool, lines->first_element, element);
    Expr value = head_operand(head, operand, expr_add(pool, first, line), element);
    if (can_copy_as_it_lies(head, lines, value, lane)) {
        const char *from =
            emit_byte_address(writer, *writer_buffer(writer, value->id, value->storage, USE_LOAD),
                              value->operands[1]);
        const char *to = emit_scalar(
            writer, index_scale(pool, lines_chunk(head, lines, line, chunk), CHUNK_BYTES));
        write_line(writer, "copy_chunk_or_zeros(tiles_address + %s, %s, %s);", to, from,
                   emit_scalar(writer, value->operands[0]));
    } else {
        emit_store(writer,
                   (Store){lines->array, lines->element, expr_bool(pool, true),
                           lines_address(head, lines, line, chunk, lane), value},
                   lane);
    }
    write_close_to(writer, depth);
}

void await_fetches(const Head *head, bool for_wgmma)
{
    if (head->writer->target->has.async_copies) {
        write_line(head->writer, "commit_copies();");
        write_line(head->writer, "WAIT_FOR_COPIES(0);");
        if (for_wgmma) write_line(head->writer, "fence_for_wgmma();");
    }
    write_barrier(head->writer);
}
