// The mma.sync atom of a streamed product of halves, and its twin. A warp has all of the tile's
// rows and columns, and one slice of the step.
//
// An instruction wants each member to hold four places of one row, and the same four of one column.
// Which places those are does not matter to a sum. So a member loads a whole chunk of each, which
// serves two instructions, and nothing passes through local memory.
#include "opencl/codegen/contraction/atoms/streamed.h"

enum {
    LOWER_ROWS = 8, // how far below a member's first row its second lies
};

static const MatrixInstruction *instruction_of(const Streamer *s)
{
    return atom_instruction(s->c->writer->target, s->c->kernel->types, ATOM_MMA);
}

static int column_blocks(const Streamer *s)
{
    return s->c->tiling->columns / instruction_of(s)->columns;
}

// Of a line, that a member loads in one step.
static int chunks_of(const Streamer *s)
{
    const Tiling *tiling = s->c->tiling;
    return tiling->depth / tiling->slices / instruction_of(s)->lanes_in_row / CHUNK_HALVES;
}

// The member's column in each block, and its first row.
static Expr line_of(const Streamer *s)
{
    return index_divide(s->c->pool, s->member, instruction_of(s)->lanes_in_row);
}

static void start(Streamer *s)
{
    const Contraction *c = s->c;
    int warp = instruction_of(s)->items;
    s->slice = index_divide(c->pool, c->item, warp);
    s->member = index_remainder(c->pool, c->item, warp);
    s->right = ARENA_NEW(c->pool->arena, Expr, (size_t)(chunks_of(s) * column_blocks(s)));
    write_line(c->writer, "float sums[%d][4] = {0};", column_blocks(s));
    if (!c->writer->target->has.emulation) return;
    declare_exchange(c->writer);
    // If an array that a loop indexes starts the same in all work-items, PoCL 7.1 takes it to stay
    // so.
    write_line(c->writer,
               "for (int i = 0; i < %d; i++) sums[i / 4][i %% 4] = get_local_id(0) >> 16;",
               4 * column_blocks(s));
}

// One of the member's chunks of a line. The members take chunks by turns, or with a right that is
// decoded, whole strips.
static Expr chunk_at(const Streamer *s, Side side, Expr line, Expr start, int chunk)
{
    const Contraction *c = s->c;
    ExprPool *pool = c->pool;
    int lanes = instruction_of(s)->lanes_in_row,
        run = c->kernel->right_bits ? STRIP / CHUNK_HALVES : 1;
    Expr at = index_join(pool, s->slice, chunks_of(s) / run, expr_index(pool, chunk / run));
    at = index_join(pool, at, lanes, index_remainder(pool, s->member, lanes));
    at = index_join(pool, at, run, expr_index(pool, chunk % run));
    at = index_join(pool, at, CHUNK_HALVES, writer_lane(c->writer, CHUNK_HALVES));
    return operand_at(c, side, line, expr_add(pool, start, at));
}

// As four words.
static const char *load_chunk(const Streamer *s, Side side, Expr line, Expr start, int chunk)
{
    Writer *writer = s->c->writer;
    return write_declaration(writer, "uint4", side == LEFT ? "left" : "right",
                             emit_halves(writer, chunk_at(s, side, line, start, chunk),
                                         writer_lane(writer, CHUNK_HALVES)));
}

static Expr column_in(const Streamer *s, int block)
{
    return index_offset(s->c->pool, line_of(s), (int64_t)block * instruction_of(s)->columns);
}

static void take_right(Streamer *s, Expr start, int chunk, int block)
{
    s->right[chunk * column_blocks(s) + block] = expr_register(
        s->c->pool, TYPE_INT, load_chunk(s, RIGHT, column_in(s, block), start, chunk), NULL);
}

// What is to be decoded stays as it lies, in fewer registers, until it is multiplied.
static void load_right(Streamer *s, Expr start)
{
    const Contraction *c = s->c;
    ExprList words = {0};
    for (int block = 0; block < column_blocks(s); block++)
        for (int chunk = 0; chunk < chunks_of(s); chunk++)
            if (c->kernel->right_bits)
                collect_words(c->pool, chunk_at(s, RIGHT, column_in(s, block), start, chunk),
                              writer_lane(c->writer, CHUNK_HALVES), &words);
            else
                take_right(s, start, chunk, block);
    emit_words(c->writer, &words);
}

// The twin's instruction holds barriers, and PoCL is slow to compile many of those. So it gets a
// loop.
static void write_instructions(const Streamer *s, const char *upper, const char *lower,
                               const Expr *right)
{
    Writer *writer = s->c->writer;
    int blocks = column_blocks(s);
    Text words = {.arena = writer->pool->arena};
    for (int i = 0; i < blocks; i++)
        text_print(&words, "%s%s.lo, %s.hi", i ? ", " : "", right[i]->name, right[i]->name);
    write_open(writer, "%s", "");
    write_line(writer,
               "uint4 left[] = {(uint4)(%s.x, %s.x, %s.y, %s.y), (uint4)(%s.z, %s.z, %s.w, %s.w)};",
               upper, lower, upper, lower, upper, lower, upper, lower);
    write_line(writer, "uint2 right[] = {%s};", text_string(&words));
    write_line(writer, writer->target->has.emulation ? "#pragma unroll 1" : "#pragma unroll");
    write_line(writer, "for (int i = 0; i < %d; i++) %s(sums[i / 2], left[i %% 2], right[i]);",
               2 * blocks, instruction_of(s)->macro);
    write_close(writer);
}

static void multiply(Streamer *s, Expr start)
{
    const Contraction *c = s->c;
    Expr row = index_remainder(c->pool, line_of(s), c->tiling->rows);
    for (int chunk = 0; chunk < chunks_of(s); chunk++) {
        const char *upper = load_chunk(s, LEFT, row, start, chunk), *lower = upper;
        if (c->tiling->rows > LOWER_ROWS)
            lower = load_chunk(s, LEFT, index_offset(c->pool, row, LOWER_ROWS), start, chunk);
        for (int block = 0; c->kernel->right_bits && block < column_blocks(s); block++)
            take_right(s, start, chunk, block);
        write_instructions(s, upper, lower, s->right + (size_t)(chunk * column_blocks(s)));
    }
}

// With fewer rows than the instruction has, the members beyond them hold nothing of use.
static void finish(Streamer *s)
{
    const Contraction *c = s->c;
    ExprPool *pool = c->pool;
    const MatrixInstruction *instruction = instruction_of(s);
    Expr first = index_scale(pool, index_remainder(pool, s->member, instruction->lanes_in_row),
                             instruction->neighbours);
    s->sums.lane = writer_lane(c->writer, instruction->neighbours);
    for (int half = 0; half * LOWER_ROWS < c->tiling->rows; half++)
        for (int block = 0; block < column_blocks(s); block++) {
            const char *pair = writer_format(c->writer, "(float2)(sums[%d][%d], sums[%d][%d])",
                                             block, 2 * half, block, 2 * half + 1);
            Fragment sum = {index_offset(pool, line_of(s), (int64_t)half * LOWER_ROWS),
                            index_offset(pool, first, (int64_t)block * instruction->columns),
                            expr_register(pool, TYPE_FLOAT,
                                          write_declaration(c->writer, "float2", "sum", pair),
                                          s->sums.lane)};
            ARRAY_PUSH(pool->arena, &s->sums.list, sum);
        }
}

const StreamedAtom streamed_mma_atom = {start, load_right, multiply, finish};
