// Loads and stores as OpenCL C.
#include "opencl/codegen/emit/emit.h"

#include "base/numbers.h"

static Expr at_lane(ExprPool *pool, Expr a, Expr lane, int index)
{
    return expr_replace(pool, a, lane, expr_index(pool, index));
}

Access access_kind(ExprPool *pool, Expr mask, Expr address, Expr lane)
{
    if (lane_width(lane) == 1) return ACCESS_ALIGNED;
    if (expr_uses(mask, lane) || index_stride(pool, address, lane) != 1) return ACCESS_SCATTERED;
    bool is_aligned = index_divisor(at_lane(pool, address, lane, 0)) % lane_width(lane) == 0;
    return is_aligned ? ACCESS_ALIGNED : ACCESS_CONTIGUOUS;
}

// The lanes for which a bound holds, or NULL if it is no upper bound on their position.
static Expr lanes_below(ExprPool *pool, Expr bound, Expr lane)
{
    if (bound->op != OP_LESS || expr_uses(bound->operands[1], lane) ||
        index_stride(pool, bound->operands[0], lane) != 1)
        return NULL;
    Expr room = expr_subtract(pool, bound->operands[1], at_lane(pool, bound->operands[0], lane, 0));
    return expr_minimum(pool, room, expr_index(pool, lane_width(lane)));
}

Expr leading_lanes(ExprPool *pool, Expr mask, Expr lane)
{
    if (!expr_uses(mask, lane)) return expr_index(pool, lane_width(lane));
    if (mask->op != OP_AND) return lanes_below(pool, mask, lane);
    Expr first = leading_lanes(pool, mask->operands[0], lane);
    Expr second = leading_lanes(pool, mask->operands[1], lane);
    return first && second ? expr_minimum(pool, first, second) : NULL;
}

// An expression of a vector's lanes, for the narrower vector of `width` lanes from `first` on.
static Expr in_piece(Writer *writer, Expr a, Expr lane, int first, int width)
{
    ExprPool *pool = writer->pool;
    return expr_replace(pool, a, lane, index_offset(pool, writer_lane(writer, width), first));
}

// A GPU moves a vector that is not aligned, or is partly masked, in the widest pieces that are
// neither. 1 for lane by lane.
static int piece_width(Writer *writer, Expr mask, Expr address, Expr lane)
{
    if (target_is_cpu(writer->target) || mask->has_data || address->has_data) return 1;
    int width = lane_width(lane);
    for (int first = 0; width > 1 && first < lane_width(lane);) {
        bool is_whole = access_kind(writer->pool, in_piece(writer, mask, lane, first, width),
                                    in_piece(writer, address, lane, first, width),
                                    writer_lane(writer, width)) == ACCESS_ALIGNED;
        if (is_whole)
            first += width;
        else
            width /= 2;
    }
    return width;
}

// The parts in which an address is added to a buffer's start.
typedef struct {
    int count;
    Expr terms[3];
} Offsets;

// A constant stays outside the index, where it becomes the instruction's own offset. On a CPU so
// does the innermost loop's term: the rest is then widened to 64 bits outside that loop.
static Offsets offsets_of(Writer *writer, Expr address, Expr lane)
{
    Expr constant = NULL, innermost = NULL;
    address = at_lane(writer->pool, address, lane, 0);
    if (address->op == OP_ADD && expr_is_constant(address->operands[1])) {
        constant = address->operands[1];
        address = address->operands[0];
    }
    if (address->op == OP_ADD && target_is_cpu(writer->target)) {
        innermost = address->operands[1];
        address = address->operands[0];
    }
    Offsets offsets = {1, {address}};
    if (innermost) offsets.terms[offsets.count++] = innermost;
    if (constant) offsets.terms[offsets.count++] = constant;
    return offsets;
}

// C leaves a pointer outside its buffer undefined, even on the way to one inside. That can happen
// only if a term is negative, and then the terms are added up first.
const char *emit_pointer(Writer *writer, const WriterBuffer *buffer, Expr address, Expr lane)
{
    Offsets offsets = offsets_of(writer, address, lane);
    const char *sum = emit_scalar(writer, offsets.terms[0]);
    bool only_rises = offsets.terms[0]->low >= 0;
    for (int i = 1; i < offsets.count; i++) {
        sum = writer_format(writer, "%s + %s", sum, emit_scalar(writer, offsets.terms[i]));
        only_rises &= offsets.terms[i]->low >= 0;
    }
    bool is_in_steps = only_rises || offsets.count == 1;
    return writer_format(writer, is_in_steps ? "%s + %s" : "%s + ((long)%s)", buffer->name, sum);
}

const char *emit_byte_address(Writer *writer, WriterBuffer buffer, Expr address)
{
    const char *sum = writer_format(writer, "(ulong)%s", buffer.name);
    Offsets offsets = offsets_of(writer, address, writer_lane(writer, MAX_LANES));
    for (int i = 0; i < offsets.count; i++)
        sum = writer_format(writer, "%s + %dUL * %s", sum, element_size(buffer.storage),
                            emit_scalar(writer, offsets.terms[i]));
    return sum;
}

void emit_hint(Writer *writer, const char *hint, uint32_t buffer, clf_data_type storage,
               Expr address)
{
    write_line(
        writer, "%s(%s);", hint,
        emit_byte_address(writer, *writer_buffer(writer, buffer, storage, USE_HINT), address));
}

void emit_prefetch(Writer *writer, const char *level, Expr load)
{
    if (load->op != OP_LOAD) return;
    WriterBuffer buffer = *writer_buffer(writer, load->id, load->storage, USE_HINT);
    const char *pointer =
        emit_pointer(writer, &buffer, load->operands[1], expr_index(writer->pool, 0));
    write_line(writer, "if (%s) PREFETCH(%s, %s);", emit_scalar(writer, load->operands[0]), level,
               pointer);
}

// How a vector is moved.
typedef enum {
    MOVE_ELEMENTS,  // vloadn, which a GPU splits up
    MOVE_WHOLE,     // through a pointer to the vector type, or on a CPU to library/cpu.cl's
    MOVE_PACKED,    // halves as words, converted by library/ptx.cl
    MOVE_CONVERTED, // narrow floats, by library/cpu.cl
} Move;

static Move move_for(const Writer *writer, clf_data_type storage, Access access, int width)
{
    if (width > 1 && target_is_cpu(writer->target))
        return element_type(storage)->conversion ? MOVE_CONVERTED : MOVE_WHOLE;
    if (access != ACCESS_ALIGNED || width == 1) return MOVE_ELEMENTS;
    bool is_packed = storage == CLF_TYPE_FLOAT16 && writer->target->has.packed_halves;
    return is_packed ? MOVE_PACKED : MOVE_WHOLE;
}

// PoCL 3.1 crashes in vload_halfn and vstore_halfn unless the whole vector is aligned. A CPU, where
// no buffer need be, has library/cpu.cl's functions instead; a GPU would split such a vector
// anyway.
static bool goes_by_lanes(const Writer *writer, clf_data_type storage, Access access)
{
    return access == ACCESS_SCATTERED ||
           (access == ACCESS_CONTIGUOUS && element_type(storage)->conversion &&
            !target_is_cpu(writer->target));
}

static const char *suffix(Writer *writer, int width)
{
    return width == 1 ? "" : writer_format(writer, "%d", width);
}

static const char *whole_type(Writer *writer, clf_data_type storage, int width)
{
    return writer_format(writer, "%s%s%d", target_is_cpu(writer->target) ? "loose_" : "",
                         element_type(storage)->name, width);
}

static const char *under_mask(Writer *writer, Expr mask, const char *value, const char *type)
{
    if (expr_is(mask, true)) return value;
    return writer_format(writer, "%s ? %s : (%s)0", emit_scalar(writer, mask), value, type);
}

// An aligned vector, as it lies.
static const char *load_words(Writer *writer, const WriterBuffer *buffer, const char *pointer,
                              int count)
{
    const char *image = count == 4 ? writer_image(writer, buffer) : NULL;
    if (image)
        return writer_format(
            writer,
            "read_imageui(%s, (int)((global const uint4 *)(%s) - (global const uint4 *)%s))", image,
            pointer, buffer->name);
    if (buffer->is_streamed && count == 4)
        return writer_format(writer, "load_once((global const uint4 *)(%s))", pointer);
    return writer_format(writer, "*(%s const uint%s *)(%s)", buffer->space, suffix(writer, count),
                         pointer);
}

// A GPU's compiler may split a vector of bytes up, but not one of words. 0 for any other vector.
static int words_of_bytes(const Writer *writer, clf_data_type storage, Move move, int width)
{
    bool are_bytes = element_size(storage) == 1 && computed_type(storage) == TYPE_INT;
    return are_bytes && move == MOVE_WHOLE && !target_is_cpu(writer->target) ? width / CODES_IN_WORD
                                                                             : 0;
}

static const char *load_pieces(Writer *writer, Expr load, Expr lane, int width)
{
    const char *list = NULL;
    for (int first = 0; first < lane_width(lane); first += width) {
        const char *piece = emit_vector(writer, in_piece(writer, load, lane, first, width),
                                        writer_lane(writer, width));
        list = list ? writer_format(writer, "%s, %s", list, piece) : piece;
    }
    return writer_format(writer, "(%s)(%s)", type_name(writer, load->type, lane_width(lane)), list);
}

const char *emit_load(Writer *writer, Expr load, Expr lane)
{
    Expr mask = load->operands[0], address = load->operands[1];
    Access access = access_kind(writer->pool, mask, address, lane);
    if (access == ACCESS_SCATTERED && is_sliding_load(writer, load, lane))
        return sliding_load(writer, load, lane);
    int piece = access == ACCESS_ALIGNED ? 1 : piece_width(writer, mask, address, lane);
    // coalesce_loads may have brought its elements already.
    if (piece > 1 && !writer_recall(writer, at_lane(writer->pool, load, lane, 0)))
        return load_pieces(writer, load, lane, piece);
    if (goes_by_lanes(writer, load->storage, access)) return NULL;
    int width = lane_width(lane);
    Move move = move_for(writer, load->storage, access, width);
    WriterBuffer buffer = *writer_buffer(writer, load->id, load->storage, USE_LOAD);
    const char *pointer = emit_pointer(writer, &buffer, address, lane),
               *lanes = suffix(writer, width);
    const char *type = type_name(writer, load->type, width), *value;

    // Words serve without the instructions too, since NVIDIA's vloada_half8 is eight loads.
    bool takes_words = move == MOVE_WHOLE && load->storage == CLF_TYPE_FLOAT16 && width > 2;
    if (move == MOVE_PACKED || takes_words) {
        const char *words = writer_format(writer, "uint%s", suffix(writer, width / 2));
        value = under_mask(writer, mask, load_words(writer, &buffer, pointer, width / 2), words);
        if (writer->target->has.packed_halves)
            return writer_format(writer, "unpack_%s(%s)", type, value);
        return writer_format(writer, "vload_half%d(0, (private const half *)&%s)", width,
                             write_declaration(writer, words, "words", value));
    }
    const char *conversion = element_type(load->storage)->conversion;
    int word_count = words_of_bytes(writer, load->storage, move, width);
    if (move == MOVE_CONVERTED)
        value = writer_format(writer, "load%s%d(%s)", conversion, width, pointer);
    else if (conversion)
        value = writer_format(writer, "vload%s%s(0, %s)", conversion, lanes, pointer);
    else if (move == MOVE_WHOLE && width == 4 && load->storage == exact_storage(load->type) &&
             element_size(load->storage) == sizeof(uint32_t) &&
             (buffer.is_streamed || writer_image(writer, &buffer)))
        value =
            writer_format(writer, "as_%s(%s)", type, load_words(writer, &buffer, pointer, width));
    else if (width == 1)
        value = writer_format(writer, "*(%s)", pointer);
    else if (word_count)
        value = writer_format(writer, "as_%s(%s)", whole_type(writer, load->storage, width),
                              load_words(writer, &buffer, pointer, word_count));
    else if (move == MOVE_WHOLE)
        value = writer_format(writer, "*(%s const %s *)(%s)", buffer.space,
                              whole_type(writer, load->storage, width), pointer);
    else
        value = writer_format(writer, "vload%s(0, %s)", lanes, pointer);
    if (load->type == TYPE_BOOL)
        value = writer_format(writer, "%s != 0", value);
    else if (element_type(load->storage)->dropped_bits)
        value = writer_format(writer, "as_%s(convert_uint%s(%s) << %d)", type, lanes, value,
                              element_type(load->storage)->dropped_bits);
    else if (is_narrow_integer(load->storage))
        value = writer_format(writer, "convert_%s(%s)", type, value);
    return under_mask(writer, mask, value, type);
}

// NULL unless the lanes are neighbouring codes with one scale: two words of them, or half of one.
static const char *halves_of_codes(Writer *writer, Expr value, Expr lane)
{
    ExprPool *pool = writer->pool;
    const Expr *parts = value->operands;
    if (value->op != OP_DEQUANTIZE || expr_uses(parts[DEQUANTIZE_SCALE], lane) ||
        expr_uses(parts[DEQUANTIZE_OFFSET], lane))
        return NULL;
    Expr codes = parts[DEQUANTIZE_CODES], place = parts[DEQUANTIZE_PLACE];
    bool is_pair = lane_width(lane) == 2;
    if (is_pair ? expr_uses(codes, lane) || index_stride(pool, place, lane) != 1
                : place != index_remainder(pool, lane, CODES_IN_WORD))
        return NULL;
    const char *scale = emit_scalar(writer, parts[DEQUANTIZE_SCALE]);
    const char *first = emit_scalar(writer, at_lane(pool, codes, lane, 0));
    const char *second = emit_scalar(writer, is_pair ? at_lane(pool, place, lane, 0)
                                                     : at_lane(pool, codes, lane, CODES_IN_WORD));
    writer->code->libraries |= LIBRARY_BLOCKS;
    return writer_format(writer, "%s_of_codes(%s, %s, %u, %s, %s)", is_pair ? "pair" : "halves",
                         first, second, value->id, scale,
                         emit_scalar(writer, parts[DEQUANTIZE_OFFSET]));
}

const char *emit_halves(Writer *writer, Expr value, Expr lane)
{
    int width = lane_width(lane);
    INVARIANT(writer->pool->arena, width == 2 || width == 8);
    const char *decoded = halves_of_codes(writer, value, lane);
    if (decoded) return decoded;
    if (width == 2 || value->op != OP_LOAD || value->storage != CLF_TYPE_FLOAT16 ||
        access_kind(writer->pool, value->operands[0], value->operands[1], lane) != ACCESS_ALIGNED)
        return writer_format(writer, "pack_float%d(%s)", width, emit_vector(writer, value, lane));
    WriterBuffer buffer = *writer_buffer(writer, value->id, value->storage, USE_LOAD);
    const char *pointer = emit_pointer(writer, &buffer, value->operands[1], lane);
    return under_mask(writer, value->operands[0], load_words(writer, &buffer, pointer, 4), "uint4");
}

static void store_whole(Writer *writer, Store store, Access access, Expr lane)
{
    int width = lane_width(lane);
    Move move = move_for(writer, store.storage, access, width);
    int dropped_bits = element_type(store.storage)->dropped_bits;
    if (dropped_bits) store.value = expr_narrow(writer->pool, store.storage, store.value);
    const char *value = emit_vector(writer, store.value, lane), *lanes = suffix(writer, width);
    WriterBuffer buffer = *writer_buffer(writer, store.buffer, store.storage, USE_STORE);
    const char *pointer = emit_pointer(writer, &buffer, store.address, lane);
    const char *stored = writer_format(writer, "%s%s", element_type(store.storage)->name, lanes);
    const char *conversion = element_type(store.storage)->conversion, *guard = "";
    if (!expr_is(store.mask, true))
        guard = writer_format(writer, "if (%s) ", emit_scalar(writer, store.mask));
    if (dropped_bits)
        value = writer_format(writer, "convert_%s(as_uint%s(%s) >> %d)", stored, lanes, value,
                              dropped_bits);
    else if (computed_type(store.storage) == TYPE_BOOL || is_narrow_integer(store.storage))
        value = writer_format(writer, "convert_%s(%s)", stored, value);

    int word_count = words_of_bytes(writer, store.storage, move, width);
    if (word_count)
        write_line(writer, "%s*(%s uint%s *)(%s) = as_uint%s(%s);", guard, buffer.space,
                   suffix(writer, word_count), pointer, suffix(writer, word_count), value);
    else if (move == MOVE_PACKED)
        write_line(writer, "%s*(%s uint%s *)(%s) = pack_float%d(%s);", guard, buffer.space,
                   suffix(writer, width / 2), pointer, width, value);
    else if (move == MOVE_CONVERTED)
        write_line(writer, "%sstore%s%d(%s, %s);", guard, conversion, width, value, pointer);
    else if (conversion)
        write_line(writer, "%svstore%s%s%s(%s, 0, %s);", guard, move == MOVE_WHOLE ? "a" : "",
                   conversion, lanes, value, pointer);
    else if (width == 1)
        write_line(writer, "%s*(%s) = %s;", guard, pointer, value);
    else if (move == MOVE_WHOLE)
        write_line(writer, "%s*(%s %s *)(%s) = %s;", guard, buffer.space,
                   whole_type(writer, store.storage, width), pointer, value);
    else
        write_line(writer, "%svstore%s(%s, 0, %s);", guard, lanes, value, pointer);
}

static bool is_computed_in_vectors(Expr value)
{
    return value->type == TYPE_FLOAT || value->type == TYPE_INT;
}

static void store_pieces(Writer *writer, Store store, Expr lane, int width)
{
    Expr own = writer_lane(writer, width);
    for (int first = 0; first < lane_width(lane); first += width) {
        Store piece = {store.buffer, store.storage,
                       in_piece(writer, store.mask, lane, first, width),
                       in_piece(writer, store.address, lane, first, width)};
        if (width == 1 || !expr_uses(store.value, lane)) {
            piece.value = at_lane(writer->pool, store.value, lane, first);
        } else {
            const char *name = writer_format(writer, "%s.s%.*s", store.value->name, width,
                                             &"0123456789abcdef"[first]);
            piece.value = expr_register(writer->pool, store.value->type, name, own);
        }
        emit_store(writer, piece, own);
    }
}

void emit_store(Writer *writer, Store store, Expr lane)
{
    ExprPool *pool = writer->pool;
    if (expr_is(store.mask, false)) return;
    Access access = access_kind(pool, store.mask, store.address, lane);
    bool is_vector = is_computed_in_vectors(store.value);
    int piece = is_vector && access != ACCESS_ALIGNED
                    ? piece_width(writer, store.mask, store.address, lane)
                    : 1;
    if (lane_width(lane) == 1 ||
        (piece == 1 && is_vector && !goes_by_lanes(writer, store.storage, access))) {
        store_whole(writer, store, access, lane);
        return;
    }
    if (is_vector && expr_uses(store.value, lane))
        store.value =
            expr_register(pool, store.value->type, emit_vector(writer, store.value, lane), lane);
    // In a padded line, all vectors but the last are whole.
    Store whole = {store.buffer, store.storage, expr_bool(pool, true), store.address, store.value};
    bool may_be_whole = is_vector && !target_is_cpu(writer->target) &&
                        access_kind(pool, whole.mask, whole.address, lane) == ACCESS_ALIGNED &&
                        leading_lanes(pool, store.mask, lane);
    if (may_be_whole) {
        emit_if(writer, at_lane(pool, store.mask, lane, lane_width(lane) - 1));
        store_whole(writer, whole, ACCESS_ALIGNED, lane);
        write_else(writer);
    }
    store_pieces(writer, store, lane, piece);
    if (may_be_whole) write_close(writer);
}

uint32_t private_array(Writer *writer, const char *name, int64_t lines, int length)
{
    return writer_array(writer, "private", name, CLF_TYPE_FLOAT32, lines * length, CACHE_LINE);
}

Expr array_load(ExprPool *pool, uint32_t array, Expr address)
{
    return expr_load(pool, array, CLF_TYPE_FLOAT32, expr_bool(pool, true), address);
}

void array_store(Writer *writer, uint32_t array, Expr address, Expr value, Expr lane)
{
    emit_store(
        writer,
        (Store){array, exact_storage(value->type), expr_bool(writer->pool, true), address, value},
        lane);
}

static Store store_at(ExprPool *pool, Store store, const Point *point)
{
    Expr *parts[] = {&store.mask, &store.address, &store.value}; // An update's all hold loads.
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] =
            expr_restrict(pool, point->mask, expr_substitute(pool, *parts[i], &point->bindings));
    store.mask = expr_and(pool, store.mask, point->mask);
    return store;
}

void emit_loads(Writer *writer, Expr value, Expr lane)
{
    const uint64_t unknown = (UINT64_C(1) << FIRST_LOOP_VARIABLE) - 1;
    ExprList all = {0}, known = {0};
    expr_collect(writer->pool, value, OP_LOAD, &all);
    for (size_t i = 0; i < all.count; i++)
        if (!(all.items[i]->variables & unknown))
            ARRAY_PUSH(writer->pool->arena, &known, all.items[i]);
    coalesce_loads(writer, &known, lane);
    for (size_t i = 0; i < known.count; i++) {
        Expr load = known.items[i];
        writer_pin_loads(writer, load);
        if (!expr_uses(load, lane))
            emit_scalar(writer, load);
        else if (is_computed_in_vectors(load))
            emit_vector(writer, load, lane);
    }
}

void load_for_store(Writer *writer, Store store, const Point *point, Expr lane)
{
    store = store_at(writer->pool, store, point);
    if (expr_is(store.mask, false)) return;
    emit_loads(writer, store.mask, lane);
    emit_loads(writer, store.value, lane);
}

// A few values are computed before any is stored, so that their loads are in flight together.
static void emit_batches(Writer *writer, const Store *stores, size_t store_count,
                         const Point *points, size_t point_count, Expr lane)
{
    enum { WIDE = 4, WIDE_POINTS = 4, NARROW_POINTS = 16 };
    size_t points_at_once = lane_width(lane) < WIDE ? NARROW_POINTS : WIDE_POINTS;
    Store *batch = ARENA_NEW(writer->pool->arena, Store, points_at_once * store_count);
    for (size_t first = 0; first < point_count; first += points_at_once) {
        size_t count =
            store_count * (size_t)min_of((int64_t)points_at_once, (int64_t)(point_count - first));
        for (size_t i = 0; i < count; i++) {
            batch[i] =
                store_at(writer->pool, stores[i % store_count], &points[first + i / store_count]);
            if (is_computed_in_vectors(batch[i].value) && !expr_is(batch[i].mask, false))
                emit_vector(writer, batch[i].value, lane);
        }
        for (size_t i = 0; i < count; i++) emit_store(writer, batch[i], lane);
    }
}

// The store's own mask if that is one and the same at all points, else NULL.
static Expr common_mask(ExprPool *pool, const Store *store, const Point *points, size_t count,
                        Expr lane)
{
    if (store->mask->has_data) return NULL; // which is there to be read only under a point's mask
    Expr mask = expr_substitute(pool, store->mask, &points[0].bindings);
    for (size_t i = 1; i < count; i++)
        if (expr_substitute(pool, store->mask, &points[i].bindings) != mask) return NULL;
    return expr_uses(mask, lane) || expr_is_constant(mask) ? NULL : mask;
}

void emit_stores(Writer *writer, const Store *stores, size_t store_count, const Point *points,
                 size_t point_count, Expr lane)
{
    // A store that only some work-items do, such as one slice of a merged product, gets a branch.
    ARRAY(Store) everywhere = {0};
    for (size_t i = 0; i < store_count; i++) {
        Expr mask = common_mask(writer->pool, &stores[i], points, point_count, lane);
        if (!mask) {
            ARRAY_PUSH(writer->pool->arena, &everywhere, stores[i]);
            continue;
        }
        emit_if(writer, mask);
        emit_batches(writer, &stores[i], 1, points, point_count, lane);
        write_close(writer);
    }
    emit_batches(writer, everywhere.items, everywhere.count, points, point_count, lane);
}
