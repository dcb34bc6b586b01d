// What kernels for CPUs use in place of built-in functions, which cost a CPU driver's compiler more
// time, and often the kernel too.

#define WIDEN_HALVES(lanes) \
    static inline float##lanes widen_halves##lanes(ushort##lanes bits) { return vload_half##lanes(0, (private const half *)&bits); }

WIDEN_HALVES(2)
WIDEN_HALVES(4)
WIDEN_HALVES(8)
#ifdef __AVX512F__ // PoCL converts eight at a time, and then joins them.
typedef short Halves __attribute__((vector_size(32)));
typedef float Floats __attribute__((vector_size(64)));
static inline float16 widen_halves16(ushort16 bits)
{
    enum { CURRENT_ROUNDING = 4 };
    return as_float16(__builtin_ia32_vcvtph2ps512_mask(__builtin_astype(bits, Halves), __builtin_astype((float16)0, Floats), -1, CURRENT_ROUNDING));
}
#else
WIDEN_HALVES(16)
#endif
#define HAS_WIDEN_HALVES

// Vectors that need only an element's alignment. PoCL's vstoren stores bytes one by one.
#define LOOSE(type, lanes) typedef type##lanes __attribute__((aligned(sizeof(type)))) loose_##type##lanes;
#define LOOSE_VECTORS(lanes)                                                   \
    LOOSE(float, lanes) LOOSE(int, lanes) LOOSE(short, lanes)                  \
    LOOSE(ushort, lanes) LOOSE(char, lanes) LOOSE(uchar, lanes)                \
    static inline float##lanes load_half##lanes(global const half *from)       \
    {                                                                          \
        return widen_halves##lanes(*(global const loose_ushort##lanes *)from); \
    }                                                                          \
    static inline void store_half##lanes(float##lanes x, global half *to)      \
    {                                                                          \
        ushort##lanes bits;                                                    \
        vstore_half##lanes(x, 0, (private half *)&bits);                       \
        *(global loose_ushort##lanes *)to = bits;                              \
    }

LOOSE_VECTORS(2)
LOOSE_VECTORS(4)
LOOSE_VECTORS(8)
LOOSE_VECTORS(16)

// The floats at an address, with 0 where the mask is false. Those lanes need not be in a buffer.
#ifdef __AVX__
#define LOAD_WHERE(lanes, suffix)                                                      \
    static inline float##lanes load_where##lanes(ulong address, int##lanes mask)       \
    {                                                                                  \
        typedef float Vector __attribute__((vector_size(4 * lanes)));                  \
        return __builtin_ia32_maskloadps##suffix((const Vector *)(size_t)address, mask); \
    }
LOAD_WHERE(4, )
LOAD_WHERE(8, 256)
#else
static inline float load_where1(ulong address, int mask) { return mask ? *(global const float *)(size_t)address : 0.0f; }
static inline float4 load_where4(ulong address, int4 mask)
{
    return (float4)(load_where1(address, mask.s0), load_where1(address + 4, mask.s1), load_where1(address + 8, mask.s2), load_where1(address + 12, mask.s3));
}
static inline float8 load_where8(ulong address, int8 mask) { return (float8)(load_where4(address, mask.lo), load_where4(address + 16, mask.hi)); }
#endif
#ifdef __AVX512DQ__
static inline float16 load_where16(ulong address, int16 mask)
{
    return __builtin_ia32_loadups512_mask((const float *)(size_t)address, (float16)0, __builtin_ia32_cvtd2mask512(mask));
}
#else
static inline float16 load_where16(ulong address, int16 mask) { return (float16)(load_where8(address, mask.lo), load_where8(address + 32, mask.hi)); }
#endif

// The same for every other float.
#define LOAD_EVEN_WHERE(lanes)                                                         \
    static inline float##lanes load_even_where##lanes(ulong address, int##lanes mask)  \
    {                                                                                  \
        int##lanes first = 0, second = 0;                                              \
        first.even = mask.lo;                                                          \
        second.even = mask.hi;                                                         \
        return (float##lanes)(load_where##lanes(address, first).even, load_where##lanes(address + 4 * lanes, second).even); \
    }

LOAD_EVEN_WHERE(4)
LOAD_EVEN_WHERE(8)
LOAD_EVEN_WHERE(16)

// Hints, for compilers that know them. PoCL ignores prefetch(). The address is a number, and
// need not be valid.
#if defined(__x86_64__) || defined(__aarch64__)
#define FETCH(address, writes, nearness) \
    __builtin_prefetch((const void *)(size_t)(address), writes, nearness)
#define nearly_always(condition) __builtin_expect(condition, 1)
#else
#define FETCH(address, writes, nearness)
#define nearly_always(condition) (condition)
#endif
#define fetch_ahead(address) FETCH(address, 0, 2) // to the second-level cache
#define fetch_to_load(address) FETCH(address, 0, 3)
#define fetch_to_store(address) FETCH(address, 1, 3)

// Else LLVM splits each float16 in two on Intel's CPUs with AVX-512, and a tile's sums spill.
#ifdef __x86_64__
#define WHOLE_REGISTERS __attribute__((min_vector_width(512)))
#else
#define WHOLE_REGISTERS
#endif

// exp(x) = 2^n exp(r), with |r| <= ln(2) / 2 and a fitted polynomial for exp(r), in parts that do
// not wait for each other. Adding 1.5 * 2^23 rounds n and leaves it in the low bits. 2^n is applied
// in two halves, so that results overflow and underflow as they should.
#define EXPONENTIAL(type, bits)                                                   \
    static inline type exp_##type(type x)                                         \
    {                                                                             \
        x = x < -104.0f ? (type)-104.0f : x;                                      \
        x = x > 89.0f ? (type)89.0f : x;                                          \
        type shifted = x * 1.442695041f + 12582912.0f, n = shifted - 12582912.0f; \
        type r = x - n * 0.693359375f;                                            \
        r += n * 2.12194440e-4f;                                                  \
        type square = r * r;                                                      \
        type p = 1.38146019e-3f * square + (8.36871526e-3f * r + 4.16683879e-2f); \
        p = p * square + (0.166665206f * r + 0.499999934f);                       \
        p = (p * square + r) + 1.0f;                                              \
        bits both = as_##bits(shifted) + 2 * 127, first = both >> 1;              \
        return p * as_##type(first << 23) * as_##type((both - first) << 23);      \
    }

EXPONENTIAL(float, uint)
EXPONENTIAL(float2, uint2)
EXPONENTIAL(float4, uint4)
EXPONENTIAL(float8, uint8)
EXPONENTIAL(float16, uint16)

// PoCL 3.1's tanh stops an ulp short of 1, so x (1 + tanh x) would not vanish for a very negative x.
// The exponential form cancels near 0, so up to 0.625 this is a polynomial, fitted to that range.
#define HYPERBOLIC_TANGENT(type)                                                                    \
    static inline type tanh_##type(type x)                                                          \
    {                                                                                               \
        type size = fabs(x), z = x * x;                                                             \
        type p = (-5.70495812e-3f * z + 2.06390595e-2f) * z - 5.37397058e-2f;                       \
        p = (p * z + 0.133314421f) * z - 0.333332819f;                                              \
        type far = 1.0f - 2.0f / (exp_##type(size + size) + 1.0f);                                  \
        return copysign(size < 0.625f ? size * z * p + size : far, x);                              \
    }

HYPERBOLIC_TANGENT(float)
HYPERBOLIC_TANGENT(float2)
HYPERBOLIC_TANGENT(float4)
HYPERBOLIC_TANGENT(float8)
HYPERBOLIC_TANGENT(float16)

// In PoCL 3.1, one large or non-finite lane makes these wrong in the lanes that hold small angles.
// So such lanes are left out, and then done one by one.
#define CIRCULAR(name, type)                                                                 \
    static inline type name##_##type(type x)                                                 \
    {                                                                                        \
        type small = fabs(x) < 0x1p20f ? x : (type)0, y = name(small);                       \
        private float *angles = (private float *)&x, *results = (private float *)&y;         \
        if (any(small != x))                                                                 \
            for (int i = 0; i < vec_step(type); i++)                                         \
                if (!(fabs(angles[i]) < 0x1p20f)) results[i] = name(angles[i]);              \
        return y;                                                                            \
    }
#define CIRCULARS(type) CIRCULAR(sin, type) CIRCULAR(cos, type) CIRCULAR(tan, type)

CIRCULARS(float2)
CIRCULARS(float4)
CIRCULARS(float8)
CIRCULARS(float16)

// The smallest `room` of some different words, with the largest of them on top.
typedef struct {
    global long *words;
    long stride, room, count;
    long limit; // no word from this one up gets in
} Heap;

static inline Heap heap_start(global long *words, long stride, long room)
{
    Heap heap = {words, stride, room, 0, LONG_MAX};
    return heap;
}

#define HEAP_AT(place) heap->words[(place) * heap->stride]

static inline void heap_rise(Heap *heap, long place, long word)
{
    for (long parent; place && HEAP_AT(parent = (place - 1) >> 1) < word; place = parent)
        HEAP_AT(place) = HEAP_AT(parent);
    HEAP_AT(place) = word;
}

// Most words belong near the leaves. So the gap goes all the way down, with no branch that depends
// on data, and the word rises from there.
static inline void heap_replace_top(Heap *heap, long word)
{
    long place = 0, child = 1;
    for (; child + 1 < heap->count; place = child, child = 2 * child + 1) {
        long left = HEAP_AT(child), right = HEAP_AT(child + 1);
        HEAP_AT(place) = max(left, right);
        child += left < right;
    }
    if (child < heap->count) {
        HEAP_AT(place) = HEAP_AT(child);
        place = child;
    }
    heap_rise(heap, place, word);
}

static inline void heap_offer(Heap *heap, long word)
{
    if (nearly_always(word >= heap->limit)) return;
    if (heap->count < heap->room)
        heap_rise(heap, heap->count++, word);
    else
        heap_replace_top(heap, word);
    if (heap->count == heap->room) heap->limit = HEAP_AT(0);
}

static inline void heap_sort(Heap *heap)
{
    while (--heap->count > 0) {
        long largest = HEAP_AT(0);
        heap_replace_top(heap, HEAP_AT(heap->count));
        HEAP_AT(heap->count) = largest;
    }
}
