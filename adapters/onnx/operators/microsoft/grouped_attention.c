// GroupQueryAttention: a decoder's rotary embedding, its write to the KV cache, and its attention.
//
// The present is an Update of the past. Where the past has room for the new keys and values, a host
// may therefore bind both to one buffer. Otherwise the past is padded first.
//
// With sliding_window_cache it never grows. Once the total outgrows it, the cache *rolls*: it keeps
// only the newest positions, from row 0 on, and the present is gathered from the past and the new.
//
// Only the longest total length decides a shape: each sequence's own is data.
#include "adapters/onnx/lowering/heads.h"
#include "adapters/onnx/operators/operator.h"

#include <inttypes.h>
#include <math.h>

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_POSITIONS, // seqlens_k
    TOTAL_LENGTH,
    COSINES,
    SINES,
    POSITIONS,
    SCORE_BIAS,
    SINKS,
    QUERY_NORM = 14,
    KEY_NORM
};

// Where a run's tokens lie in the cache. Values are int64.
typedef struct {
    Size count, total, capacity;
    Value *last;   // [batch, 1]: the place of each sequence's last token
    Value *places; // [batch, count]
    bool rolls;
} Step;

static Step read_step(OpContext *node, const Value *query)
{
    Step step = {.count = extent_of(query, 2)};
    Size total = whole_scalar(node, TOTAL_LENGTH);
    REQUIRE(node, total.value > 0 && size_at_most(node->symbols, step.count, total),
            "total_sequence_length is %" PRId64 ", for %" PRId64 " new tokens", total.value,
            step.count.value);
    step.capacity = step.total = size_extent(node->symbols, total);
    const Value *past = input(node, PAST_KEY);
    REQUIRE(node, !past == !input(node, PAST_VALUE), "it has only one of past_key and past_value");
    REQUIRE(node, !past || past->info.rank == 4, "its past must have rank 4");
    bool has_room = past && size_at_most(node->symbols, step.total, extent_of(past, 2));
    if (integer_attribute(node, "sliding_window_cache", 0)) {
        int64_t window = integer_attribute(node, "local_window_size", -1);
        REQUIRE(node,
                past && window > 0 &&
                    size_at_most(node->symbols, fixed(window), extent_of(past, 2)),
                "sliding_window_cache needs a window, and a past with room for it");
        step.rolls = !has_room;
    }
    if (has_room || step.rolls) step.capacity = extent_of(past, 2);

    step.last = reshape(node, cast(node, input(node, LAST_POSITIONS), ONNX_INT64),
                        SHAPE(node, extent_of(query, 0), fixed(1)));
    // A first prompt may be padded on the right, and starts at 0 all the same.
    Value *first = binary(node, CLF_BINARY_SUB, step.last,
                          extent_scalar(node, size_offset(node->symbols, step.count, -1)));
    first = binary_scalar(node, CLF_BINARY_MAXIMUM, first, 0);
    step.places = binary(node, CLF_BINARY_ADD, first, count_up(node, step.count));
    return step;
}

// The queries, keys and values are three inputs, or the heads of the first.
static void read_heads(OpContext *node, Value *out_heads[3])
{
    int64_t queries = required_attribute(node, "num_heads");
    int64_t keys = required_attribute(node, "kv_num_heads");
    REQUIRE(node, keys > 0 && keys <= queries && queries <= INT32_MAX,
            "its numbers of heads are out of range");
    REQUIRE(node, !input(node, KEY) == !input(node, VALUE), "it has only one of key and value");
    Value *packed =
        input(node, KEY) ? NULL : split_heads(node, input(node, QUERY), queries + 2 * keys);
    int64_t first = 0;
    for (size_t i = QUERY; i <= VALUE; i++) {
        int64_t count = i == QUERY ? queries : keys;
        out_heads[i] = packed ? slice(node, packed, 1, fixed(first), fixed(count), 1)
                              : split_heads(node, input(node, i), count);
        first += count;
    }
    if (!size_equal(node->symbols, extent_of(out_heads[KEY], 2), extent_of(out_heads[QUERY], 2)))
        REFUSE(node, "it must have one new key for each query");
}

static Value *normalize_heads(OpContext *node, Value *x, size_t weights, const char *attribute)
{
    if (!input(node, weights)) return x;
    float epsilon = real_attribute(node, attribute, real_attribute(node, "qk_norm_epsilon", 1e-6f));
    x = normalize(node, CLF_NORMALIZATION_ROOT_MEAN_SQUARE, x, 1u << 3, epsilon);
    return scale_and_shift(node, x, input(node, weights), NULL);
}

// position_ids may be wider than the run. ONNX Runtime reads as many as there are tokens, in the
// order of memory, and in a first prompt only the first.
static Value *rotary_positions(OpContext *node, const Step *step)
{
    Value *given = input(node, POSITIONS);
    if (!given) return step->places;
    REQUIRE(node, given->info.rank == 2, "position_ids must be a matrix");
    given = flattened(node, given);
    if (size_equal(node->symbols, step->count, step->total))
        return binary(node, CLF_BINARY_ADD,
                      unsqueeze(node, slice(node, given, 0, fixed(0), fixed(1), 1), 1),
                      count_up(node, step->count));
    Size tokens = size_multiply(node->symbols, extent_of(step->places, 0), step->count);
    REQUIRE(node, size_at_most(node->symbols, tokens, extent_of(given, 0)),
            "position_ids must have one for each token");
    return reshape(node, slice(node, given, 0, fixed(0), tokens, 1), step->places->shape);
}

static Value *rotate(OpContext *node, const Step *step, Value *x)
{
    if (!integer_attribute(node, "do_rotary", 0)) return x;
    REQUIRE(node, input(node, COSINES) && input(node, SINES), "do_rotary needs both its tables");
    Value *positions = rotary_positions(node, step);
    Value *cosines = gather(node, input(node, COSINES), positions, 0);
    return rotate_heads(node, x,
                        (Rotation){cosines, gather(node, input(node, SINES), positions, 0),
                                   integer_attribute(node, "rotary_interleaved", 0)});
}

// A sequence whose length is out of range gets the place `end`, which fails the run.
static Value *checked(OpContext *node, const Step *step, Value *places, Size end)
{
    Value *is_valid =
        binary(node, CLF_BINARY_AND, binary_scalar(node, CLF_BINARY_GREATER, step->last, -1),
               binary(node, CLF_BINARY_LESS, step->last, extent_scalar(node, step->total)));
    places = choose(node, is_valid, places, extent_scalar(node, end));
    return unsqueeze(node, places, 1u << 1 | 1u << 3);
}

// The position in row 0 of a rolling cache, after so many tokens. When it is full, it drops at once
// all the positions that no window can reach.
static Value *oldest_kept(OpContext *node, const Step *step, Value *tokens)
{
    int64_t window = required_attribute(node, "local_window_size");
    Value *drop = extent_scalar(node, size_offset(node->symbols, step->capacity, 1 - window));
    Value *unseen = binary_scalar(node, CLF_BINARY_SUB, tokens, (double)window);
    unseen = binary_scalar(node, CLF_BINARY_MAXIMUM, unseen, 0);
    return binary(node, CLF_BINARY_MUL, binary(node, CLF_BINARY_DIV, unseen, drop), drop);
}

// [batch, 1]
static Value *past_lengths(OpContext *node, const Step *step)
{
    return slice(node, step->places, 1, fixed(0), fixed(1), 1);
}

// How many rows of a rolling past may be in use.
static Size past_rows(OpContext *node, const Step *step)
{
    Size earlier = size_subtract(node->symbols, step->total, step->count);
    return size_extent(node->symbols, size_minimum(node->symbols, earlier, step->capacity));
}

// Sets a present, and gives the past's rows followed by the new ones. The present's rows that are
// not in use repeat the newest.
static Value *roll_cache(OpContext *node, const Step *step, Value *x, size_t past)
{
    Size rows = past_rows(node, step);
    Value *all = concat(node, 2, slice(node, input(node, past), 2, fixed(0), rows, 1), x);
    Value *length = past_lengths(node, step);
    Value *oldest = oldest_kept(node, step, binary_scalar(node, CLF_BINARY_ADD, step->last, 1));
    Value *position = binary(node, CLF_BINARY_ADD, oldest, count_up(node, step->capacity));
    position = binary(node, CLF_BINARY_MINIMUM, position, step->last);
    Value *origin = choose(node, binary(node, CLF_BINARY_LESS, position, length),
                           oldest_kept(node, step, length),
                           binary(node, CLF_BINARY_SUB, length, extent_scalar(node, rows)));
    Value *row =
        checked(node, step, binary(node, CLF_BINARY_SUB, position, origin), extent_of(all, 2));
    row = broadcast(node, row, input(node, past)->shape);
    set_output(node, 1 + past - PAST_KEY,
               add_layer(node, (LayerSpec){CLF_LAYER_GATHER_ELEMENTS, DESCRIPTOR(axis, .axis = 2),
                                           INPUTS(all, row)}));
    return all;
}

// Of the keys that write_cache gives. A row that is not in use lies after every query.
static Value *key_positions(OpContext *node, const Step *step)
{
    if (!step->rolls) return count_up(node, step->total);
    Value *length = past_lengths(node, step);
    Value *old = binary(node, CLF_BINARY_ADD, oldest_kept(node, step, length),
                        count_up(node, past_rows(node, step)));
    old = choose(node, binary(node, CLF_BINARY_LESS, old, length), old,
                 extent_scalar(node, step->total));
    return unsqueeze(node, concat(node, 1, old, step->places), 1u << 1 | 1u << 2);
}

// Sets a present, and gives its part that is in use, with a head for each of the queries'.
static Value *write_cache(OpContext *node, const Step *step, Value *x, size_t past, Size heads)
{
    Value *cache = input(node, past);
    if (!cache) cache = slice(node, x, 2, fixed(0), fixed(0), 1);
    REQUIRE(node, cache->info.rank == 4, "its past must have rank 4");
    for (uint32_t axis = 0; axis < 4; axis++)
        REQUIRE(node,
                axis == 2 || size_equal(node->symbols, extent_of(cache, axis), extent_of(x, axis)),
                "its past and its new keys or values differ along axis %u", axis);
    if (step->rolls) return repeat_heads(node, roll_cache(node, step, x, past), heads);
    if (size_less(node->symbols, extent_of(cache, 2), step->capacity)) {
        Size before[CLF_MAX_RANK] = {0}, after[CLF_MAX_RANK] = {0};
        after[2] = size_subtract(node->symbols, step->capacity, extent_of(cache, 2));
        cache = pad(node, CLF_PAD_CONSTANT, cache, before, after, NULL);
    }
    cache = add_layer(
        node, (LayerSpec){CLF_LAYER_UPDATE, DESCRIPTOR(axis, .axis = 2),
                          INPUTS(cache, x, checked(node, step, step->places, step->capacity))});
    set_output(node, 1 + past - PAST_KEY, cache);
    return repeat_heads(node, slice(node, cache, 2, fixed(0), step->total, 1), heads);
}

// [batch, 1, queries or 1, keys]. Padding sees what its sequence's last token does.
static Value *visible_keys(OpContext *node, const Step *step)
{
    Value *newest = integer_attribute(node, "causal", 1)
                        ? binary(node, CLF_BINARY_MINIMUM, step->places, step->last)
                        : step->last;
    newest = unsqueeze(node, newest, 1u << 1 | 1u << 3);
    Value *key = key_positions(node, step);
    Value *visible = binary(node, CLF_BINARY_LESS_OR_EQUAL, key, newest);
    int64_t window = integer_attribute(node, "local_window_size", -1);
    if (window < 0) return visible;
    if (!window) REFUSE(node, "a window of no keys is not supported");
    Value *gone = binary(node, CLF_BINARY_SUB, newest, extent_scalar(node, fixed(window)));
    return binary(node, CLF_BINARY_AND, visible, binary(node, CLF_BINARY_GREATER, key, gone));
}

// A head's sink is one more score, whose weight is dropped. smooth_softmax is a sink of 0.
static Value *weigh(OpContext *node, Value *scores)
{
    Value *sinks = input(node, SINKS);
    if (!sinks && integer_attribute(node, "smooth_softmax", 0) != 1)
        return softmax(node, CLF_LAYER_SOFTMAX, scores, 3);
    sinks = sinks ? along_axis(node, widen(node, sinks), 1, 4) : scalar(node, scores->type, 0);
    SizedShape column = scores->shape;
    column.extents[3] = fixed(1);
    Value *all = concat(node, 3, scores, broadcast(node, sinks, column));
    return slice(node, softmax(node, CLF_LAYER_SOFTMAX, all, 3), 3, fixed(0), extent_of(scores, 3),
                 1);
}

static Value *masked_scores(OpContext *node, const Step *step, Value *query, Value *key)
{
    float scale = real_attribute(node, "scale", 0), cap = real_attribute(node, "softcap", 0);
    if (scale == 0) scale = usual_scale(node, query);
    Value *scores = widen(node, scaled_scores(node, query, key, scale));
    if (cap > 0) scores = activation(node, CLF_ACTIVATION_TANH, scores, cap, 1 / cap);
    Value *bias = input(node, SCORE_BIAS);
    if (bias) {
        if (step->rolls) REFUSE(node, "attention_bias is not supported once the cache rolls");
        REQUIRE(node, bias->info.rank == 4, "attention_bias must have rank 4");
        bias = slice(node, widen(node, bias), 3, fixed(0), step->total, 1);
        scores = binary(node, CLF_BINARY_ADD, scores, bias);
    }
    return choose(node, visible_keys(node, step), scores, scalar(node, scores->type, -INFINITY));
}

static Value *lower_grouped_attention(OpContext *node)
{
    Value *new[3];
    read_heads(node, new);
    Step step = read_step(node, new[QUERY]);
    Size heads = extent_of(new[QUERY], 1);
    Value *query = normalize_heads(node, new[QUERY], QUERY_NORM, "q_norm_epsilon");
    query = rotate(node, &step, query);
    Value *key = rotate(node, &step, normalize_heads(node, new[KEY], KEY_NORM, "k_norm_epsilon"));
    key = write_cache(node, &step, key, PAST_KEY, heads);
    Value *value = write_cache(node, &step, new[VALUE], PAST_VALUE, heads);
    Value *weights = cast(node, weigh(node, masked_scores(node, &step, query, key)), value->type);
    return merge_heads(node, matmul(node, weights, false, value, false));
}

static const char *grouped_attention_refusal(const OnnxNode *node, const OperandFacts *facts)
{
    (void)facts;
    bool has_lengths = node->input_count > TOTAL_LENGTH && node->inputs[LAST_POSITIONS][0] &&
                       node->inputs[TOTAL_LENGTH][0];
    return has_lengths ? NULL : "seqlens_k or total_sequence_length is missing";
}

// clang-format off
const Operator microsoft_grouped_attention_operators[] = {
    {"GroupQueryAttention", lower_grouped_attention, "x?xxxxxkxxxxx--xx-", FLOATS,
     .min_rank = 3, .max_rank = 3, .further_outputs = 2, .refusal = grouped_attention_refusal,
     .attributes = "causal=0|1 do_rotary=0|1 k_norm_epsilon k_quant_type=NONE kv_cache_bit_width=0 "
                   "kv_num_heads local_window_size num_heads q_norm_epsilon qk_norm_epsilon "
                   "qk_output=0 rotary_interleaved=0|1 scale sliding_window_cache=0|1 "
                   "smooth_softmax softcap v_quant_type=NONE"},
    {0},
};
// clang-format on
