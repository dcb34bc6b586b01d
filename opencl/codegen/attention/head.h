// What attention's forms share: operands, masks, the running softmax and the epilogue.
#ifndef CLFUSE_OPENCL_CODEGEN_ATTENTION_HEAD_H
#define CLFUSE_OPENCL_CODEGEN_ATTENTION_HEAD_H

#include "opencl/codegen/emit/carry.h"

// One head, as a work-group sees it.
typedef struct {
    Writer *writer;
    ExprPool *pool;
    const Kernel *kernel;
    Expr heads, queries, all_keys; // how many; heads count the batch and the shares too
    int depth, channels;           // of a query or key; of a value
    int shares;                    // of the keys
    // Until head_launch, the most in a share. Then the work-group's own, which may be none.
    Expr keys;
    bool emulates; // instructions, with barriers: its loops stay loops

    // From head_launch.
    Bindings bindings; // the outer axes
    Expr item, first_query, first_key;
    Expr plain_keys; // for all its queries; NULL without ranges (kernel.h)
} Head;

Head head_of(Writer *writer, const Kernel *kernel);

// Sets the launch's size, for work-groups that each take this many queries.
void head_launch(Head *head, int queries, int group_size);
// The same for work-items that share nothing. It may open a loop.
void head_launch_items(Head *head, int queries);
// With few queries, brings the first keys and values to the cache while a chain's earlier links
// still run. It follows head_launch.
void head_prefetch(const Head *head);
// How many work-groups that typically makes.
int64_t head_groups(const Head *head, int queries);
// The fewest queries in a tile that take no more tiles than `most` would.
int head_even_tile(const Head *head, int most);

// Queries and keys are counted from the work-group's first.

// An element of one query, key or value. It is 0 past either end.
Expr head_operand(const Head *head, AttentionOperand operand, Expr line, Expr element);
// The key must exist.
Expr head_element(const Head *head, AttentionOperand operand, Expr line, Expr element);
// The softmax's weight for a score, relative to a peak that is no lower.
const char *head_weight(const Head *head, const char *type, const char *score, const char *peak);
// Where peaks start. Being finite, it gives scores of -inf the weight 0, not NaN.
Expr head_lowest_peak(const Head *head);
// Unlike OP_MAXIMUM it passes over a NaN score, whose weight will be NaN in any case.
Expr head_higher(ExprPool *pool, Expr peak, Expr score);
Expr head_result(const Head *head, Expr sum, Expr total);
// Runs the kernel's stores, if this query and channel exist.
void head_store(const Head *head, Expr query, Expr channel, Expr result, Expr lane);
// If the keys are split, stores what joining the shares needs. Of the work-items that have this
// query, the one whose `member` is 0 does.
void head_store_share(const Head *head, Expr query, Expr member, Expr peak, Expr total);

// Over more keys than this, sums and totals are carried (carry.h), once in so many keys. What has
// been carried has a peak of its own, and fades only at the next carry.
enum { LONGEST_PLAIN_ATTENTION = 4096, KEYS_BETWEEN_CARRIES = 512 };

enum { KEYS_FOR_EACH_QUERY = 4 }; // From so many on, reading the cache is most of the work.
enum { WIDE_HEAD = 128 }; // Wider ones leave a GPU's tiles short of registers and local memory.

// The rest is mostly for GPUs.

enum { ATTENTION_GROUP_SIZE = 128, ATTENTION_STEP_KEYS = 64, BANK_CHUNKS = 8 };

// A loop that the compiler is to unroll, so that the arrays which it indexes are registers.
Expr head_loop(const Head *head, const char *name, int count);

// All steps but the last are full. The last is written on its own, with masks and only as long as
// it has to be.
typedef struct {
    Expr number, first_key;
    int keys;
    bool is_masked; // some of its keys may not exist
    bool is_plain;  // the model's mask changes none of its scores
} KeyStep;

// Opens a loop over the full steps; or returns false if there can be none.
bool open_full_steps(const Head *head, int keys, KeyStep *out_step);
KeyStep last_step(const Head *head, int keys, int multiple);
// For a key of the step. One that does not exist scores -inf.
Expr step_score(const Head *head, const KeyStep *step, Expr query, Expr key, Expr product);

// Has `write` write the step's scores: if it may be plain, once in each branch of that question.
void write_scores(const Head *head, const KeyStep *step,
                  void (*write)(const void *form, const KeyStep *step), const void *form);

// A work-item's arrays `peaks[row]` and `totals[row]`, and its sums.
typedef struct {
    int rows, columns;
    int width;       // of a sum
    const char *sum; // at `row` and `c`
    bool is_carried;
} Running;

// Declares `peaks` and `totals`. The caller has declared the sums.
void running_start(const Head *head, const Running *running);
// At the end of each full step, and after the last step.
void running_carry(const Head *head, const Running *running, const KeyStep *step);
void running_finish(const Head *head, const Running *running);

// Lines of 16-byte chunks in the local array "tiles". A pitch that is a power of two is swizzled.
typedef struct {
    uint32_t array;
    clf_data_type element;
    Expr start;
    int chunks, pitch;
    Expr first_element; // of a query, key or value, that a line starts with; NULL for 0
    // If not 0, there are so many lines, and longer ones than BANK_CHUNKS lie in planes: that much
    // of each, and then the next part of each.
    int plane_lines;
} Lines;

uint32_t declare_tiles_array(const Head *head, clf_data_type element, int64_t chunks,
                             int alignment);
// Counted in chunks from the array's start.
Expr lines_chunk(const Head *head, const Lines *lines, Expr line, Expr chunk);
// The elements of a chunk, from `element` on.
Expr lines_address(const Head *head, const Lines *lines, Expr line, Expr chunk, Expr element);
Expr lines_load(const Head *head, const Lines *lines, Expr line, Expr chunk, Expr lane);
// The work-group starts to copy `count` lines of an operand, from `first` on.
void lines_fetch(const Head *head, const Lines *lines, AttentionOperand operand, Expr first,
                 int count);
// Ends with a barrier.
void await_fetches(const Head *head, bool for_wgmma);

// The forms for few queries (stream.c and solo.c), and how many a task takes at most.
enum { STREAM_QUERIES = 4, SOLO_CPU_QUERIES = 8 };
void attend_in_stream(Head *head);
void attend_solo(Head *head);

// Those for many, but for NVIDIA's tensor cores (warps.h): lanes.c, local.c and cache.c.
void attend_in_lanes(Head *head, const MatrixInstruction *instruction);
void attend_in_local_memory(Head *head);
void attend_in_cache(Head *head);

#endif
