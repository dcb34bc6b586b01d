// Attention for CPUs. One work-item takes a few panels of queries, and lanes run along the queries.
// Both products are then the vector atom's, with keys and values as its scalars, and the softmax
// never combines lanes.
//
// A step's keys and values are copied to dense arrays, which stay in the first-level cache while
// the panels pass by them.
#include "opencl/codegen/attention/head.h"
#include "opencl/codegen/contraction/atoms/vector.h"
#include "opencl/codegen/emit/items.h"

#include "base/numbers.h"

enum { STEP_KEYS = 48, MOST_QUERIES = 128, ITEMS_PER_UNIT = 4 };

// A private array of floats.
typedef struct {
    uint32_t id;
    int pitch;
} Matrix;

typedef struct {
    Head *head;
    Writer *writer;
    ExprPool *pool;
    Expr lane;
    int panel, panels, unit; // queries in a panel; panels in a tile; rows of the atom
    Matrix keys, values;
    // These have a panel's queries in each row. All but the scores hold one panel after another.
    Matrix queries, scores, sums, peaks, totals;
    Matrix carried_sums, carried_peaks, carried_totals; // if `is_carried`
    bool is_carried;
    Expr own_queries, own_panels; // fewer in the last tile
    Expr first_key, own_keys;     // of the step
} QueryBlock;

static Matrix declare(const QueryBlock *b, const char *name, int rows, int pitch)
{
    return (Matrix){private_array(b->writer, name, rows, pitch), pitch};
}

static Expr load(const QueryBlock *b, Matrix matrix, Expr row, Expr column)
{
    return array_load(b->pool, matrix.id, index_join(b->pool, row, matrix.pitch, column));
}

static void store(const QueryBlock *b, Matrix matrix, Expr row, Expr column, Expr value, Expr lane)
{
    array_store(b->writer, matrix.id, index_join(b->pool, row, matrix.pitch, column), value, lane);
}

// The loop runs `most` times if there is no count.
static Expr open_loop(const QueryBlock *b, const char *name, int most, Expr count)
{
    Expr extent = expr_index(b->pool, most);
    return emit_loop(b->writer, name, extent, count ? count : extent);
}

// A loop along a line, in the widest vectors that divide it.
static Expr open_elements(const QueryBlock *b, int count, Expr *out_lane)
{
    int width = (int)greatest_common_divisor(count, lane_width(b->lane));
    *out_lane = writer_lane(b->writer, width);
    return index_join(b->pool, open_loop(b, "vector", count / width, NULL), width, *out_lane);
}

static Expr panel_column(const QueryBlock *b, int vector)
{
    return index_offset(b->pool, b->lane, (int64_t)vector * lane_width(b->lane));
}

static void start_sums(const QueryBlock *b, Expr panel, Matrix sums, Matrix peaks, Matrix totals)
{
    const Head *head = b->head;
    Expr zero = expr_float(b->pool, 0);
    for (int j = 0; j < VECTOR_ATOM_VECTORS; j++) {
        store(b, peaks, panel, panel_column(b, j), head_lowest_peak(head), b->lane);
        store(b, totals, panel, panel_column(b, j), zero, b->lane);
    }
    Expr row =
        index_join(b->pool, panel, head->channels, open_loop(b, "channel", head->channels, NULL));
    for (int j = 0; j < VECTOR_ATOM_VECTORS; j++)
        store(b, sums, row, panel_column(b, j), zero, b->lane);
    write_close(b->writer);
}

static void start_panels(const QueryBlock *b)
{
    const Head *head = b->head;
    ExprPool *pool = b->pool;
    Expr lane, panel = open_loop(b, "panel", b->panels, b->own_panels);
    Expr query = open_loop(b, "query", b->panel, NULL);
    Expr element = open_elements(b, head->depth, &lane);
    store(b, b->queries, index_join(pool, panel, head->depth, element), query,
          head_operand(head, ATTENTION_QUERY, index_join(pool, panel, b->panel, query), element),
          lane);
    write_close_to(b->writer, 1);
    start_sums(b, panel, b->sums, b->peaks, b->totals);
    if (b->is_carried) start_sums(b, panel, b->carried_sums, b->carried_peaks, b->carried_totals);
    write_close_to(b->writer, 0);
}

static Expr own_units(const QueryBlock *b)
{
    return index_ceil_divide(b->pool, b->own_keys, b->unit);
}

static void copy_step(const QueryBlock *b, Matrix matrix, AttentionOperand operand)
{
    Expr lane, key = open_loop(b, "key", STEP_KEYS, index_scale(b->pool, own_units(b), b->unit));
    Expr element = open_elements(b, matrix.pitch, &lane);
    store(b, matrix, key, element,
          head_operand(b->head, operand, expr_add(b->pool, b->first_key, key), element), lane);
    write_close(b->writer);
    write_close(b->writer);
}

static Expr open_inner(const QueryBlock *b, VectorAtom *atom, int most, Expr count)
{
    vector_atom_declare(atom);
    write_line(b->writer, "#pragma unroll 4");
    return open_loop(b, "inner", most, count);
}

static void finish_unit(const QueryBlock *b, const VectorAtom *atom, Matrix matrix, Expr first_row)
{
    write_close(b->writer);
    for (int i = 0; i < atom->rows; i++)
        for (int j = 0; j < VECTOR_ATOM_VECTORS; j++)
            store(b, matrix, index_offset(b->pool, first_row, i), panel_column(b, j),
                  atom->sums[i][j], b->lane);
    write_close(b->writer);
}

static void multiply_keys(const QueryBlock *b, Expr panel)
{
    ExprPool *pool = b->pool;
    Expr first =
        index_scale(pool, open_loop(b, "unit", STEP_KEYS / b->unit, own_units(b)), b->unit);
    VectorAtom atom = {b->writer, b->unit, b->lane, VECTOR_ATOM_VECTORS};
    for (int i = 0; i < atom.rows; i++)
        for (int j = 0; j < VECTOR_ATOM_VECTORS; j++) atom.sums[i][j] = expr_float(pool, 0);
    Expr inner = open_inner(b, &atom, b->head->depth, NULL);
    Expr left[VECTOR_ATOM_MAX_ROWS], right[VECTOR_ATOM_VECTORS];
    for (int i = 0; i < atom.rows; i++)
        left[i] = load(b, b->keys, index_offset(pool, first, i), inner);
    for (int j = 0; j < VECTOR_ATOM_VECTORS; j++)
        right[j] =
            load(b, b->queries, index_join(pool, panel, b->head->depth, inner), panel_column(b, j));
    vector_atom_multiply(&atom, left, right);
    finish_unit(b, &atom, b->scores, first);
}

static Expr weight(const QueryBlock *b, Expr score, Expr peak)
{
    Writer *writer = b->writer;
    const char *type = type_name(writer, TYPE_FLOAT, lane_width(b->lane));
    const char *call = head_weight(b->head, type, emit_vector(writer, score, b->lane), peak->name);
    return expr_register(b->pool, TYPE_FLOAT, write_declaration(writer, type, "weight", call),
                         b->lane);
}

// One vector of each row of a panel's scores.
typedef struct {
    const QueryBlock *block;
    Expr panel, column, peak;
} Scores;

static void find_scores(const void *form, const KeyStep *step)
{
    const Scores *s = form;
    const QueryBlock *b = s->block;
    ExprPool *pool = b->pool;
    Expr key = open_loop(b, "key", STEP_KEYS, b->own_keys);
    Expr score = step_score(b->head, step, index_join(pool, s->panel, b->panel, s->column), key,
                            load(b, b->scores, key, s->column));
    store(b, b->scores, key, s->column, score, b->lane);
    emit_assignment(b->writer, s->peak, head_higher(pool, s->peak, score), b->lane);
    write_close(b->writer);
}

// Turns one vector of each row of products into weights, and returns how far the sums fade.
static Expr weigh_scores(const QueryBlock *b, Expr panel, Expr column)
{
    Writer *writer = b->writer;
    ExprPool *pool = b->pool;
    Expr old_peak = load(b, b->peaks, panel, column);
    Expr peak = emit_accumulator(writer, old_peak, b->lane);
    write_scores(b->head, &(KeyStep){.first_key = b->first_key, .keys = STEP_KEYS}, find_scores,
                 &(Scores){b, panel, column, peak});

    Expr fade = weight(b, old_peak, peak);
    Expr total = emit_accumulator(
        writer, expr_multiply(pool, load(b, b->totals, panel, column), fade), b->lane);
    Expr key = open_loop(b, "key", STEP_KEYS, b->own_keys);
    Expr own = weight(b, load(b, b->scores, key, column), peak);
    store(b, b->scores, key, column, own, b->lane);
    emit_assignment(writer, total, expr_add(pool, total, own), b->lane);
    write_close(writer);
    store(b, b->peaks, panel, column, peak, b->lane);
    store(b, b->totals, panel, column, total, b->lane);
    return fade;
}

// For `units` times `rows` channels, from `start` on.
static void multiply_values(const QueryBlock *b, Expr panel, const Expr *fades, int start,
                            int units, int rows)
{
    ExprPool *pool = b->pool;
    if (!units || !rows) return;
    Expr first = index_join(pool, open_loop(b, "unit", units, NULL), rows, expr_index(pool, start));
    Expr first_row = index_join(pool, panel, b->head->channels, first);
    VectorAtom atom = {b->writer, rows, b->lane, VECTOR_ATOM_VECTORS};
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < VECTOR_ATOM_VECTORS; j++)
            atom.sums[i][j] = expr_multiply(
                pool, load(b, b->sums, index_offset(pool, first_row, i), panel_column(b, j)),
                fades[j]);
    Expr key = open_inner(b, &atom, STEP_KEYS, b->own_keys);
    Expr left[VECTOR_ATOM_MAX_ROWS], right[VECTOR_ATOM_VECTORS];
    for (int i = 0; i < rows; i++) left[i] = load(b, b->values, key, index_offset(pool, first, i));
    for (int j = 0; j < VECTOR_ATOM_VECTORS; j++)
        right[j] = load(b, b->scores, key, panel_column(b, j));
    vector_atom_multiply(&atom, left, right);
    finish_unit(b, &atom, b->sums, first_row);
}

static void carry_vector(const QueryBlock *b, Matrix to, Matrix from, Expr row, Expr column,
                         Expr fade)
{
    Writer *writer = b->writer;
    Expr carried =
        emit_accumulator(writer, expr_multiply(b->pool, load(b, to, row, column), fade), b->lane);
    Expr recent = emit_accumulator(writer, load(b, from, row, column), b->lane);
    write_carry(writer, lane_width(b->lane), carried->name, recent->name);
    store(b, to, row, column, carried, b->lane);
    store(b, from, row, column, recent, b->lane);
}

// The last step carries too, so the results are in the carried sums.
static void carry_panel(const QueryBlock *b, Expr panel, Expr steps_left)
{
    ExprPool *pool = b->pool;
    int channels = b->head->channels;
    emit_if(b->writer,
            expr_equal(pool, index_remainder(pool, steps_left, KEYS_BETWEEN_CARRIES / STEP_KEYS),
                       expr_index(pool, 1)));
    Expr vector = open_loop(b, "vector", VECTOR_ATOM_VECTORS, NULL);
    Expr column = index_join(pool, vector, lane_width(b->lane), b->lane);
    Expr peak = emit_accumulator(b->writer, load(b, b->peaks, panel, column), b->lane);
    Expr fade = weight(b, load(b, b->carried_peaks, panel, column), peak);
    store(b, b->carried_peaks, panel, column, peak, b->lane);
    carry_vector(b, b->carried_totals, b->totals, panel, column, fade);
    Expr row = index_join(pool, panel, channels, open_loop(b, "channel", channels, NULL));
    carry_vector(b, b->carried_sums, b->sums, row, column, fade);
}

static void write_steps(QueryBlock *b)
{
    const Head *head = b->head;
    Expr steps = index_ceil_divide(b->pool, head->keys, STEP_KEYS);
    Expr step = emit_loop(b->writer, "step", steps, steps);
    b->first_key = index_scale(b->pool, step, STEP_KEYS);
    b->own_keys = tile_extent(b->pool, head->keys, b->first_key, STEP_KEYS);
    copy_step(b, b->keys, ATTENTION_KEY);
    copy_step(b, b->values, ATTENTION_VALUE);

    Expr panel = open_loop(b, "panel", b->panels, b->own_panels), fades[VECTOR_ATOM_VECTORS];
    multiply_keys(b, panel);
    for (int j = 0; j < VECTOR_ATOM_VECTORS; j++)
        fades[j] = weigh_scores(b, panel, panel_column(b, j));
    int rest = head->channels % b->unit;
    multiply_values(b, panel, fades, 0, head->channels / b->unit, b->unit);
    multiply_values(b, panel, fades, head->channels - rest, 1, rest);
    if (b->is_carried) carry_panel(b, panel, expr_subtract(b->pool, steps, step));
    write_close_to(b->writer, 0);
}

static void write_results(const QueryBlock *b, Matrix sums, Matrix peaks, Matrix totals)
{
    ExprPool *pool = b->pool;
    Expr lane, query = open_loop(b, "query", b->panels * b->panel, b->own_queries);
    Expr panel = index_divide(pool, query, b->panel),
         column = index_remainder(pool, query, b->panel);
    Expr total = load(b, totals, panel, column);
    head_store_share(b->head, query, expr_index(pool, 0), load(b, peaks, panel, column), total);
    Expr channel = open_elements(b, b->head->channels, &lane);
    Expr sum = load(b, sums, index_join(pool, panel, b->head->channels, channel), column);
    head_store(b->head, query, channel, head_result(b->head, sum, total), lane);
}

void attend_in_cache(Head *head)
{
    Writer *writer = head->writer;
    ExprPool *pool = head->pool;
    int width = (int)min_of(max_of(writer->target->vector_width, 4), 16);
    // Vectors of 16 come with 32 registers, narrower ones with 16.
    QueryBlock b = {head,
                    writer,
                    pool,
                    writer_lane(writer, width),
                    VECTOR_ATOM_VECTORS * width,
                    .unit = width == 16 ? 12 : 6};
    b.panels = (int)ceil_divide(min_of(MOST_QUERIES, head->queries->high), b.panel);
    while (b.panels > 1 && head_groups(head, b.panels * b.panel) <
                               (int64_t)ITEMS_PER_UNIT * writer->target->compute_units)
        b.panels /= 2;
    head_launch(head, b.panels * b.panel, 1);
    b.own_queries = tile_extent(pool, head->queries, head->first_query, b.panels * b.panel);
    b.own_panels = index_ceil_divide(pool, b.own_queries, b.panel);

    b.keys = declare(&b, "keys", STEP_KEYS, head->depth);
    b.values = declare(&b, "values", STEP_KEYS, head->channels);
    b.queries = declare(&b, "queries", b.panels * head->depth, b.panel);
    b.scores = declare(&b, "scores", STEP_KEYS, b.panel);
    b.sums = declare(&b, "sums", b.panels * head->channels, b.panel);
    b.peaks = declare(&b, "peaks", b.panels, b.panel);
    b.totals = declare(&b, "totals", b.panels, b.panel);
    b.is_carried = head->keys->high > LONGEST_PLAIN_ATTENTION;
    if (b.is_carried) {
        b.carried_sums = declare(&b, "carried_sums", b.panels * head->channels, b.panel);
        b.carried_peaks = declare(&b, "carried_peaks", b.panels, b.panel);
        b.carried_totals = declare(&b, "carried_totals", b.panels, b.panel);
    }
    start_panels(&b);
    write_steps(&b);
    if (b.is_carried)
        write_results(&b, b.carried_sums, b.carried_peaks, b.carried_totals);
    else
        write_results(&b, b.sums, b.peaks, b.totals);
    writer->code->description = writer_format(writer, "attention, vector, %d queries by %d keys",
                                              b.panels * b.panel, STEP_KEYS);
}
