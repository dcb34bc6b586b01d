// A unit's columns are one *part* of a row, and a few neighbouring lanes hold that part. They
// combine their terms by shuffles. Where a row has several parts, each then posts its value on a
// board, and waits until it has seen all of them.
//
// So work-groups wait for others that start after them. Those of a row are neighbours in the order
// of tickets, and far fewer than the device runs at once (tune/candidates.c), so they all do start.
// runtime/waiters.h sees to that where several queues run.
#include "opencl/codegen/contraction/row_results.h"

#include "base/numbers.h"
#include "opencl/codegen/contraction/board.h"
#include "opencl/codegen/contraction/moments.h"
#include "opencl/codegen/emit/items.h"

enum { MOST_OWN_ROWS = 8 };

typedef struct {
    const Contraction *c;
    const Fragments *fragments;
    Point *points;
    Expr rows[MOST_OWN_ROWS]; // in the tile, of which the work-item has fragments
    int row_count;
    int lanes, parts; // that share a part; of a row
    Expr member, part;
    Expr board; // where that of the tile's rows starts, if there are several parts
} Rows;

// Results that need none of each other, and so wait only once.
typedef struct {
    int first, count;
    Expr values[MOST_OWN_ROWS][MAX_RESULTS];
    Expr means[MOST_OWN_ROWS]; // of the work-item's own part, if the results are moments
} Pass;

static int row_of(const Rows *rows, Expr row)
{
    int at = 0;
    while (at < rows->row_count && rows->rows[at] != row) at++;
    return at;
}

static Expr combine(const Rows *rows, int result, Expr a, Expr b)
{
    return reduction_combine(rows->c->pool, rows->c->row_results[result].reduction, a, b);
}

static Expr declare_float(Writer *writer, const char *value)
{
    return expr_register(writer->pool, TYPE_FLOAT, write_declaration(writer, "float", "v", value),
                         NULL);
}

static Expr in_register(const Rows *rows, Expr value)
{
    return declare_float(rows->c->writer, emit_scalar(rows->c->writer, value));
}

// As a float. A row's last parts may be short, or empty.
static Expr columns_in(const Rows *rows, Expr part)
{
    ExprPool *pool = rows->c->pool;
    int most = rows->c->tiling->unit_columns;
    Expr rest = expr_subtract(pool, rows->c->columns, index_scale(pool, part, most));
    rest = expr_maximum(pool, rest, expr_index(pool, 0));
    return expr_convert(pool, TYPE_FLOAT, expr_minimum(pool, rest, expr_index(pool, most)));
}

static void combine_own_terms(const Rows *rows, Pass *pass)
{
    const Contraction *c = rows->c;
    ExprPool *pool = c->pool;
    Expr lane = rows->fragments->lane;
    for (size_t i = 0; i < rows->fragments->list.count; i++) {
        const Point *point = &rows->points[i];
        Expr *values = pass->values[row_of(rows, rows->fragments->list.items[i].row)];
        for (int k = 0; k < pass->count; k++) {
            const Result *result = &c->row_results[pass->first + k];
            Expr term = expr_substitute(pool, result->body, &point->bindings);
            term = expr_select(pool, point->mask, expr_restrict(pool, point->mask, term),
                               result->identity);
            Expr terms = emit_accumulator(c->writer, term, lane);
            for (int j = 0; j < lane_width(lane); j++) {
                term = expr_replace(pool, terms, lane, expr_index(pool, j));
                values[k] = values[k] ? combine(rows, pass->first + k, values[k], term) : term;
            }
            values[k] = in_register(rows, values[k]);
        }
    }
}

static void combine_lanes(const Rows *rows, Pass *pass)
{
    Writer *writer = rows->c->writer;
    for (int bits = 1; bits < rows->lanes; bits *= 2)
        for (int row = 0; row < rows->row_count; row++)
            for (int k = 0; k < pass->count; k++) {
                Expr *value = &pass->values[row][k];
                const char *other = writer_format(writer, "shuffle_float(%s, %d)",
                                                  emit_scalar(writer, *value), bits);
                *value = combine(rows, pass->first + k, *value, declare_float(writer, other));
            }
}

// The board has a line with a word for each of the tile's rows: for each result and part, and then
// for each of the lanes, which count their readers there.
static Expr place_on_board(const Rows *rows, int result, Expr part, int row)
{
    const Contraction *c = rows->c;
    Expr line = index_offset(c->pool, part, (int64_t)result * rows->parts);
    return expr_add(c->pool, rows->board,
                    index_join(c->pool, line, c->tiling->rows, rows->rows[row]));
}

// All of a part's lanes have its values, so they post them by turns.
static void post(const Rows *rows, const Pass *pass)
{
    Writer *writer = rows->c->writer;
    ExprPool *pool = writer->pool;
    for (int first = 0, count = rows->row_count * pass->count; first < count;
         first += rows->lanes) {
        Expr place = NULL, value = NULL;
        for (int i = first; i < min_of(first + rows->lanes, count); i++) {
            int row = i / pass->count, k = i % pass->count;
            Expr is_own = expr_equal(pool, rows->member, expr_index(pool, i - first));
            Expr its_place = place_on_board(rows, pass->first + k, rows->part, row);
            place = place ? expr_select(pool, is_own, its_place, place) : its_place;
            value = expr_select(pool, is_own, pass->values[row][k],
                                value ? value : pass->values[row][k]);
        }
        emit_if(writer, expr_less(pool, rows->member, expr_index(pool, count - first)));
        board_post(writer, place, value, writer_lane(writer, 1));
        write_close(writer);
    }
    if (writer->target->has.emulation) write_barrier(writer); // Its work-items take turns.
}

// The lanes read the parts by turns. Opens a scope for each that this one reads.
static Expr open_own_parts(const Rows *rows)
{
    ExprPool *pool = rows->c->pool;
    Expr turns = expr_index(pool, ceil_divide(rows->parts, rows->lanes));
    write_line(rows->c->writer, "#pragma unroll");
    Expr part = index_join(pool, emit_loop(rows->c->writer, "turn", turns, turns), rows->lanes,
                           rows->member);
    emit_if(rows->c->writer, expr_less(pool, part, expr_index(pool, rows->parts)));
    return part;
}

// Adds a part's posts to the row's values. Of moments it has posted its mean and the squares about
// that, which are summed about this part's mean.
static void take_part(const Rows *rows, const Pass *pass, int row, Expr part)
{
    Writer *writer = rows->c->writer;
    Expr scalar = writer_lane(writer, 1), posts[MAX_RESULTS] = {0};
    for (int k = 0; k < pass->count; k++)
        posts[k] = board_read(writer, place_on_board(rows, pass->first + k, part, row), TYPE_FLOAT,
                              scalar);
    if (pass->means[row]) {
        Moments theirs = {columns_in(rows, part), posts[0], expr_float(writer->pool, 0), posts[1]};
        theirs = moments_about(writer->pool, theirs, pass->means[row]);
        posts[0] = theirs.deviations;
        posts[1] = theirs.squares;
    }
    for (int k = 0; k < pass->count; k++) {
        Expr value = pass->values[row][k];
        emit_assignment(writer, value, combine(rows, pass->first + k, value, posts[k]), scalar);
    }
}

static void collect(const Rows *rows, Pass *pass)
{
    Writer *writer = rows->c->writer;
    const Result *results = rows->c->row_results + pass->first;
    Expr scalar = writer_lane(writer, 1);
    int depth = writer->depth;
    for (int row = 0; row < rows->row_count; row++)
        for (int k = 0; k < pass->count; k++)
            pass->values[row][k] = emit_accumulator(writer, results[k].identity, scalar);
    board_open_look(writer, scalar);
    write_line(writer, "pause_for_posts();"); // Looks that come too soon delay the posts.
    for (int row = 0; row < rows->row_count; row++)
        for (int k = 0; k < pass->count; k++)
            emit_assignment(writer, pass->values[row][k], results[k].identity, scalar);
    Expr part = open_own_parts(rows);
    for (int row = 0; row < rows->row_count; row++) take_part(rows, pass, row, part);
    write_close_to(writer, depth);
}

static void bind_results(const Rows *rows, const Pass *pass)
{
    for (size_t i = 0; i < rows->fragments->list.count; i++)
        for (int k = 0; k < pass->count; k++)
            bind_variable(&rows->points[i].bindings, rows->c->row_results[pass->first + k].variable,
                          pass->values[row_of(rows, rows->fragments->list.items[i].row)][k]);
}

static bool needs_row_results(const Contraction *c, const Store *store)
{
    bool needs = false;
    for (int k = 0; k < c->row_result_count; k++) {
        Expr result = c->row_results[k].variable;
        needs |= expr_uses(store->mask, result) || expr_uses(store->address, result) ||
                 expr_uses(store->value, result);
    }
    return needs;
}

static void store_elements(const Rows *rows, bool with_results)
{
    const Contraction *c = rows->c;
    ARRAY(Store) stores = {0};
    for (const Store *store = c->stores; store < c->stores + c->kernel->stores.count; store++)
        if (store->per_element && needs_row_results(c, store) == with_results)
            ARRAY_PUSH(c->pool->arena, &stores, *store);
    emit_stores(c->writer, stores.items, stores.count, rows->points, rows->fragments->list.count,
                rows->fragments->lane);
}

// What has one value for each row is stored by the work-item that has its first column.
static void store_rows(const Rows *rows)
{
    const Contraction *c = rows->c;
    Expr zero = expr_index(c->pool, 0);
    for (const Store *store = c->stores; store < c->stores + c->kernel->stores.count; store++)
        for (int row = 0; row < rows->row_count && !store->per_element; row++) {
            Point point = rows->points[row];
            point.mask =
                expr_equal(c->pool, column_at(c, rows->fragments->list.items[row].column), zero);
            emit_stores(c->writer, store, 1, &point, 1, zero);
        }
}

// The other parts' answers are on their way while this one stores what needs none of them.
static void exchange(const Rows *rows, Pass *pass, bool is_first)
{
    if (rows->board) post(rows, pass);
    if (is_first) store_elements(rows, false);
    if (!rows->board) return;
    collect(rows, pass);
    combine_lanes(rows, pass);
}

static Pass reduce_own_part(const Rows *rows, int first, int count)
{
    Pass pass = {first, count};
    combine_own_terms(rows, &pass);
    combine_lanes(rows, &pass);
    return pass;
}

static int write_pass(const Rows *rows, int first)
{
    const Contraction *c = rows->c;
    Pass pass = reduce_own_part(
        rows, first, independent_results(c->row_results + first, c->row_result_count - first));
    exchange(rows, &pass, !first);
    bind_results(rows, &pass);
    return pass.count;
}

static Expr centre_of_row(const Rows *rows, Expr centre, int row)
{
    return expr_substitute(rows->c->pool, centre, &rows->points[row].bindings);
}

// The part first takes all three sums as if the whole row were like it.
static Pass own_moments(const Rows *rows, int first, Expr centre)
{
    ExprPool *pool = rows->c->pool;
    Expr count = columns_in(rows, rows->part), one = expr_float(pool, 1);
    Expr share = in_register(rows, expr_divide(pool, one, expr_maximum(pool, count, one)));
    Expr scale = expr_multiply(pool, share, expr_convert(pool, TYPE_FLOAT, rows->c->columns));
    Pass sums = reduce_own_part(rows, first, 1);
    for (int row = 0; row < rows->row_count; row++)
        sums.values[row][0] = in_register(rows, expr_multiply(pool, sums.values[row][0], scale));
    bind_results(rows, &sums);
    Pass pass = reduce_own_part(rows, first + 1, 2);
    for (int row = 0; row < rows->row_count; row++) {
        Expr *values = pass.values[row];
        Moments own = {count, centre_of_row(rows, centre, row), values[0], values[1]};
        Expr mean = expr_add(pool, own.centre, expr_multiply(pool, own.deviations, share));
        values[0] = pass.means[row] = in_register(rows, mean);
        values[1] = in_register(rows, moments_about(pool, own, values[0]).squares);
    }
    return pass;
}

// A layer norm's three sums, with one wait.
static int write_moments(const Rows *rows, int first, MomentForm form)
{
    ExprPool *pool = rows->c->pool;
    Expr count = expr_convert(pool, TYPE_FLOAT, rows->c->columns);
    Pass sums = {first, 1}, pass = own_moments(rows, first, form.centre);
    exchange(rows, &pass, !first);
    for (int row = 0; row < rows->row_count; row++) {
        Expr of_means =
            expr_multiply(pool, expr_multiply(pool, count, form.factor), pass.means[row]);
        Expr rest = expr_multiply(pool, pass.values[row][0], form.factor);
        sums.values[row][0] = in_register(rows, expr_add(pool, of_means, rest));
    }
    bind_results(rows, &sums);
    for (int row = 0; row < rows->row_count; row++) {
        Expr *values = pass.values[row];
        Moments whole = moments_about(pool, (Moments){count, pass.means[row], values[0], values[1]},
                                      centre_of_row(rows, form.centre, row));
        values[0] = in_register(rows, whole.deviations);
        values[1] = in_register(rows, whole.squares);
    }
    bind_results(rows, &pass);
    return MOMENT_RESULTS;
}

static Expr own_counter(const Rows *rows)
{
    return place_on_board(rows, rows->c->row_result_count, rows->member, 0);
}

static void clear_board(const Rows *rows, const char *earlier_readers)
{
    Writer *writer = rows->c->writer;
    int depth = writer->depth;
    write_open(writer, "if (%s == %d)", earlier_readers, rows->parts - 1);
    board_clear(writer, own_counter(rows), writer_lane(writer, 1));
    Expr part = open_own_parts(rows);
    for (int row = 0; row < rows->row_count; row++)
        for (int k = 0; k < rows->c->row_result_count; k++)
            board_clear(writer, place_on_board(rows, k, part, row), writer_lane(writer, 1));
    write_close_to(writer, depth);
}

static Rows place_rows(const Contraction *c, const Fragments *fragments, Point *points)
{
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    const Fragment *list = fragments->list.items;
    Rows rows = {c, fragments, points};
    // The first fragments are one of each row.
    while ((size_t)rows.row_count < fragments->list.count &&
           row_of(&rows, list[rows.row_count].row) == rows.row_count) {
        INVARIANT(pool->arena, rows.row_count < MOST_OWN_ROWS);
        rows.rows[rows.row_count] = list[rows.row_count].row;
        rows.row_count++;
    }
    rows.lanes = atom_instruction(c->writer->target, c->kernel->types, tiling->atom)->lanes_in_row;
    rows.parts = (int)tiling_row_parts(tiling, c->columns->value);
    rows.member = index_remainder(pool, c->item, rows.lanes);
    rows.part = index_divide(pool, column_at(c, list->column), tiling->unit_columns);
    if (rows.parts == 1) return rows;
    int64_t words = ((int64_t)c->row_result_count * rows.parts + rows.lanes) * tiling->rows;
    Expr boards =
        board_declare(c->writer, index_scale(pool, index_product(pool, c->tile_counts, 2), words));
    Expr own = index_flatten(pool, (Expr[]){c->own_batch, c->row_tile}, c->tile_counts, 2);
    rows.board = index_join(pool, own, words, boards);
    c->writer->code->waiting_groups = (int)c->tile_counts[2]->value - 1;
    if (c->writer->code->waiting_groups) number_by_tickets(c->writer);
    return rows;
}

void store_with_row_results(const Contraction *c, const Fragments *fragments, Point *points)
{
    Writer *writer = c->writer;
    if (writer->target->has.emulation) declare_exchange(writer);
    Rows rows = place_rows(c, fragments, points);
    uint64_t along_row = c->column->variables | c->kernel->results[0].variable->variables |
                         partner_sum(c->pool)->variables;
    for (int done = 0; done < c->row_result_count;) {
        MomentForm form =
            moments_form(c->pool, c->row_results + done, c->row_result_count - done, along_row);
        done +=
            form.centre && rows.board ? write_moments(&rows, done, form) : write_pass(&rows, done);
    }
    const char *earlier_readers =
        rows.board ? write_declaration(writer, "int", "readers",
                                       writer_format(writer, "atomic_inc(counters + %s)",
                                                     emit_scalar(writer, own_counter(&rows))))
                   : NULL;
    store_rows(&rows);
    store_elements(&rows, true);
    if (rows.board) clear_board(&rows, earlier_readers);
    // If other work-groups have returned early, PoCL 3.1 would have all work-items take the first
    // one's way through the last branch, and so clear words that are yet to be read.
    if (writer->target->has.emulation) write_barrier(writer);
}
