#include "symbols/sizes.h"

#include "base/numbers.h"

typedef struct SymbolLine {
    SizeOperation *operation; // NULL for a given value, whose position is a's value
    Size a, b;
    uint64_t sources; // the source_bits of each position that it depends on
    Symbol same_as;   // a line that is guarded to equal it and that stands for both, or 0
} SymbolLine;

Symbols symbols_start(Arena *arena)
{
    return (Symbols){.arena = arena, .known.arena = arena, .extents.arena = arena};
}

bool symbols_copy(Arena *arena, const Symbols *symbols, Symbols *out_copy)
{
    size_t count = symbols->lines.count;
    SymbolLine *lines =
        count ? arena_copy(arena, symbols->lines.items, count, sizeof *lines) : NULL;
    *out_copy = (Symbols){.lines = {lines, count}, .given_count = symbols->given_count};
    return lines || !count;
}

static SymbolLine *line_of(const Symbols *symbols, Symbol symbol)
{
    return &symbols->lines.items[symbol - 1];
}

bool symbols_evaluate(const Symbols *symbols, const int64_t *given, size_t given_count,
                      int64_t *out_values)
{
    if (given_count < symbols->given_count) return false;
    out_values[0] = 0;
    for (Symbol symbol = 1; symbol <= symbols->lines.count; symbol++) {
        const SymbolLine *line = line_of(symbols, symbol);
        int64_t a = size_at(line->a, out_values), b = size_at(line->b, out_values);
        if (!line->operation)
            out_values[symbol] = given[a];
        else if (!line->operation(a, b, &out_values[symbol]))
            return false;
    }
    return true;
}

Size size_canonical(const Symbols *symbols, Size a)
{
    while (a.symbol && line_of(symbols, a.symbol)->same_as)
        a.symbol = line_of(symbols, a.symbol)->same_as;
    return a;
}

static uint64_t sources_of(const Symbols *symbols, Size a)
{
    return a.symbol ? line_of(symbols, size_canonical(symbols, a).symbol)->sources : 0;
}

bool size_changes(const Symbols *symbols, Size a) { return sources_of(symbols, a); }

// Equal lines are recorded once.
static Size record(Symbols *symbols, SymbolLine line, int64_t value)
{
    uint64_t key[] = {(uintptr_t)line.operation, (uint64_t)line.a.value, (uint64_t)line.b.value,
                      (uint64_t)line.a.symbol << 32 | line.b.symbol};
    const Size *known = table_get(&symbols->known, key, sizeof key);
    if (known) return size_canonical(symbols, (Size){value, known->symbol});
    ARRAY_PUSH(symbols->arena, &symbols->lines, line);
    Size size = {value, (Symbol)symbols->lines.count};
    table_put(&symbols->known, key, sizeof key, arena_copy(symbols->arena, &size, 1, sizeof size));
    return size;
}

// Positions from 64 on get two bits, so that few share theirs. Those that do cost only a guard.
static uint64_t source_bits(uint32_t position)
{
    return UINT64_C(1) << position % 64 | UINT64_C(1) << (position + position / 64) % 64;
}

Size size_given(Symbols *symbols, uint32_t position, int64_t value)
{
    if (position >= symbols->given_count) symbols->given_count = (size_t)position + 1;
    // The value is part of the line, so a position that is given two never passes for equal.
    SymbolLine line = {NULL, size_fixed(position), size_fixed(value), source_bits(position)};
    return record(symbols, line, value);
}

Size size_held(Symbols *symbols, int64_t value)
{
    return record(symbols, (SymbolLine){checked_add, size_fixed(value), size_fixed(0)}, value);
}

Size size_apply(Symbols *symbols, SizeOperation *operation, Size a, Size b)
{
    int64_t value;
    if (!operation(a.value, b.value, &value))
        arena_escape(symbols->arena, CLF_INVALID_ARGUMENT, "an extent overflows");
    uint64_t sources = sources_of(symbols, a) | sources_of(symbols, b);
    if (!sources) return a.symbol || b.symbol ? size_held(symbols, value) : size_fixed(value);
    SymbolLine line = {operation, size_canonical(symbols, a), size_canonical(symbols, b), sources};
    return record(symbols, line, value);
}

static bool is_fixed_at(Size a, int64_t value) { return !a.symbol && a.value == value; }

static bool are_one(const Symbols *symbols, Size a, Size b)
{
    return a.value == b.value &&
           size_canonical(symbols, a).symbol == size_canonical(symbols, b).symbol;
}

static bool checked_subtract(int64_t a, int64_t b, int64_t *out_result)
{
    return !__builtin_sub_overflow(a, b, out_result);
}

static bool quotient(int64_t a, int64_t b, int64_t *out_result)
{
    *out_result = b > 0 ? floor_divide(a, b) : 0;
    return b > 0;
}

static bool modulo(int64_t a, int64_t b, int64_t *out_result)
{
    *out_result = b > 0 ? a % b + (a % b < 0 ? b : 0) : 0;
    return b > 0;
}

static bool least(int64_t a, int64_t b, int64_t *out_result)
{
    *out_result = min_of(a, b);
    return true;
}

static bool greatest(int64_t a, int64_t b, int64_t *out_result)
{
    *out_result = max_of(a, b);
    return true;
}

Size size_add(Symbols *symbols, Size a, Size b)
{
    if (is_fixed_at(b, 0)) return a;
    return is_fixed_at(a, 0) ? b : size_apply(symbols, checked_add, a, b);
}

Size size_subtract(Symbols *symbols, Size a, Size b)
{
    if (is_fixed_at(b, 0)) return a;
    // Two held numbers that are equal now need not be in the next table.
    if (are_one(symbols, a, b) && size_changes(symbols, a)) return size_fixed(0);
    return size_apply(symbols, checked_subtract, a, b);
}

Size size_multiply(Symbols *symbols, Size a, Size b)
{
    if (is_fixed_at(a, 0) || is_fixed_at(b, 1)) return a;
    if (is_fixed_at(b, 0) || is_fixed_at(a, 1)) return b;
    return size_apply(symbols, checked_multiply, a, b);
}

Size size_divide(Symbols *symbols, Size a, Size b)
{
    return is_fixed_at(b, 1) ? a : size_apply(symbols, quotient, a, b);
}

Size size_remainder(Symbols *symbols, Size a, Size b)
{
    return is_fixed_at(b, 1) ? size_fixed(0) : size_apply(symbols, modulo, a, b);
}

Size size_ceil_divide(Symbols *symbols, Size a, Size b)
{
    return size_divide(symbols, size_add(symbols, a, size_offset(symbols, b, -1)), b);
}

Size size_minimum(Symbols *symbols, Size a, Size b)
{
    return are_one(symbols, a, b) ? a : size_apply(symbols, least, a, b);
}

Size size_maximum(Symbols *symbols, Size a, Size b)
{
    return are_one(symbols, a, b) ? a : size_apply(symbols, greatest, a, b);
}

// Guards are operations that have a result only if their relation holds.
#define GUARD(name, relation)                                   \
    static bool name(int64_t a, int64_t b, int64_t *out_result) \
    {                                                           \
        *out_result = 0;                                        \
        return a relation b;                                    \
    }
GUARD(is_less, <)
GUARD(is_not_less, >=)
GUARD(is_equal, ==)
GUARD(is_not_equal, !=)

static void guard(Symbols *symbols, SizeOperation *relation, Size a, Size b)
{
    if (!are_one(symbols, a, b) && (size_changes(symbols, a) || size_changes(symbols, b)))
        size_apply(symbols, relation, a, b);
}

bool size_less(Symbols *symbols, Size a, Size b)
{
    guard(symbols, a.value < b.value ? is_less : is_not_less, a, b);
    return a.value < b.value;
}

// The earlier symbol stands for both, unless the later one is known never to change.
static void unite(Symbols *symbols, Size a, Size b)
{
    Symbol x = size_canonical(symbols, a).symbol, y = size_canonical(symbols, b).symbol;
    if (!x || !y || x == y) return;
    bool keeps_x =
        size_changes(symbols, a) == size_changes(symbols, b) ? x < y : !size_changes(symbols, a);
    line_of(symbols, keeps_x ? y : x)->same_as = keeps_x ? x : y;
}

bool size_equal(Symbols *symbols, Size a, Size b)
{
    guard(symbols, a.value == b.value ? is_equal : is_not_equal, a, b);
    if (a.value != b.value) return false;
    if (size_changes(symbols, a) && !b.symbol) b = size_held(symbols, b.value);
    if (size_changes(symbols, b) && !a.symbol) a = size_held(symbols, a.value);
    unite(symbols, a, b);
    return true;
}

int64_t size_pin(Symbols *symbols, Size a)
{
    size_equal(symbols, a, size_fixed(a.value));
    return a.value;
}

Size size_extent(Symbols *symbols, Size a)
{
    if (!a.symbol || a.value <= 1) return size_fixed(size_pin(symbols, a));
    uint64_t key[] = {(uint64_t)a.value, sources_of(symbols, a)};
    const Size *earlier = table_get(&symbols->extents, key, sizeof key);
    if (earlier) {
        size_equal(symbols, *earlier, a);
    } else {
        size_less(symbols, size_fixed(1), a);
        table_put(&symbols->extents, key, sizeof key, arena_copy(symbols->arena, &a, 1, sizeof a));
    }
    return size_canonical(symbols, a);
}
