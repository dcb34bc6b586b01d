// NVIDIA's instructions, from sm_80. For sm_75, target/turing.cl comes first and replaces some.
// Comments that start with "//@" or "//^" are for runtime/ptx.h.

#define HAS_PTX

// Until its PTX is edited a kernel ends at once, which spares the driver assembling it twice.
#define BEGIN_KERNEL() asm volatile("//@/*\nexit;\n//@*/\n")

// Left to itself, the assembler saves registers by waiting for one load before it starts the next.
#define SHARE_UNIT_AMONG(groups) asm volatile("//^.minnctapersm " #groups "\n")

static inline uint shared_address(local const void *pointer)
{
    uint address; // A local pointer's value is already an address in the shared window.
    asm("cvt.u32.u64 %0, %1;" : "=r"(address) : "l"((ulong)pointer));
    return address;
}

#define PREFETCH(level, pointer) asm volatile("prefetch.global." #level " [%0];" ::"l"(pointer))

// Its line is the first to leave the caches.
static inline uint4 load_once(global const uint4 *from)
{
    uint a, b, c, d;
    asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(from));
    return (uint4)(a, b, c, d);
}

// Halves, two to a word.

static inline float2 unpack_float2(uint word)
{
    float low, high;
    asm("{.reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}"
        : "=f"(low), "=f"(high)
        : "r"(word));
    return (float2)(low, high);
}

#ifndef BEFORE_AMPERE
static inline uint pack_float2(float2 pair)
{
    uint word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.hi), "f"(pair.lo));
    return word;
}
#endif

static inline float4 unpack_float4(uint2 words)
{
    return (float4)(unpack_float2(words.lo), unpack_float2(words.hi));
}
static inline float8 unpack_float8(uint4 words)
{
    return (float8)(unpack_float4(words.lo), unpack_float4(words.hi));
}
static inline uint2 pack_float4(float4 x) { return (uint2)(pack_float2(x.lo), pack_float2(x.hi)); }
static inline uint4 pack_float8(float8 x) { return (uint4)(pack_float4(x.lo), pack_float4(x.hi)); }

// Scalar instructions, and their vector forms.

#ifndef BEFORE_AMPERE
static inline float maximum_float(float a, float b)
{
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

static inline float minimum_float(float a, float b)
{
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

// Functions for results that are to be halves. They take denormal floats for 0.

static inline float power_of_two(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

static inline float coarse_reciprocal_float(float x)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// It is off by up to 2 + 1.2 |x| ulp.
static inline float coarse_exp_float(float x) { return power_of_two(x * M_LOG2E_F); }

// These two take a third of the usual instructions. Their errors are below 1e-6, but absolute.
static inline float coarse_tanh_float(float x)
{
    return 1 - 2 * coarse_reciprocal_float(1 + power_of_two(x * (2 * M_LOG2E_F)));
}

static inline float coarse_erf_float(float x)
{
    float a = fabs(x);
    float power =
        a *
        ((((-2.99614437e-3f * a + 2.97973952e-2f) * a - 1.48937069e-1f) * a - 9.18376453e-1f) * a -
         1.62790821f);
    return copysign(1 - power_of_two(power), x);
}

// The value of the work-item whose number differs by these bits.
static inline float shuffle_float(float value, int bits)
{
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(bits));
    return value;
}

#define UNARY_FROM_HALVES(name, type, part) \
    static inline type name##_##type(type x) { return (type)(name##_##part(x.lo), name##_##part(x.hi)); }
#define FROM_HALVES(type, part)                                                        \
    UNARY_FROM_HALVES(coarse_erf, type, part)                                          \
    UNARY_FROM_HALVES(coarse_exp, type, part)                                          \
    UNARY_FROM_HALVES(coarse_reciprocal, type, part)                                   \
    UNARY_FROM_HALVES(coarse_tanh, type, part)                                         \
    static inline type maximum_##type(type a, type b)                                  \
    {                                                                                  \
        return (type)(maximum_##part(a.lo, b.lo), maximum_##part(a.hi, b.hi));         \
    }                                                                                  \
    static inline type minimum_##type(type a, type b)                                  \
    {                                                                                  \
        return (type)(minimum_##part(a.lo, b.lo), minimum_##part(a.hi, b.hi));         \
    }                                                                                  \
    static inline type shuffle_##type(type value, int bits)                            \
    {                                                                                  \
        return (type)(shuffle_##part(value.lo, bits), shuffle_##part(value.hi, bits)); \
    }
FROM_HALVES(float2, float)
FROM_HALVES(float4, float2)
FROM_HALVES(float8, float4)

// Asynchronous copies of 16 bytes to local memory.

static inline void copy_chunk(uint to, global const void *from)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
}

// Zeros fill the rest. `from` is a number, since with no bytes it may lie outside the buffer.
static inline void copy_bytes(uint to, ulong from, int count)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(count));
}
// The same through the first-level cache, for a chunk that the work-group fetches several times.
static inline void copy_reused_bytes(uint to, ulong from, int count)
{
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(count));
}
#define copy_chunk_or_zeros(to, from, is_real) copy_bytes(to, from, (is_real) ? 16 : 0)

static inline void copy_chunk_or_fill(uint to, ulong from, int is_real, int word)
{
    asm volatile("{.reg .pred real; setp.ne.b32 real, %2, 0; @real cp.async.cg.shared.global [%0], [%1], 16;"
                 "@!real st.shared.v4.b32 [%0], {%3, %3, %3, %3};}" ::"r"(to), "l"(from), "r"(is_real), "r"(word));
}

// A copy or zeros, for 4, 8 or 16 bytes.
#define COPY_WORDS(bytes, to, from, is_real)                                                      \
    asm volatile("cp.async.ca.shared.global [%0], [%1], " #bytes ", %2;" ::"r"(shared_address(to)), \
                 "l"(from), "r"(is_real ? bytes : 0))

static inline void commit_copies(void) { asm volatile("cp.async.commit_group;"); }
#define WAIT_FOR_COPIES(pending) asm volatile("cp.async.wait_group " #pending ";" ::: "memory")

// mma.sync

#define load_int_matrices load_half_matrices
static inline uint4 load_half_matrices(uint address)
{
    uint a, b, c, d;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : "r"(address));
    return (uint4)(a, b, c, d);
}

// Tensor cores cut a float to TF32. That bias would add up over a network's layers, so round first.
static inline uint round_word(uint word)
{
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(as_float(word)));
    return word;
}

static inline uint4 load_float_matrices(uint address)
{
    uint4 words = load_half_matrices(address);
    return (uint4)(round_word(words.x), round_word(words.y), round_word(words.z),
                   round_word(words.w));
}

#ifndef BEFORE_AMPERE
#define MMA(form, kind, sums, left, right)                                                      \
    asm volatile("mma.sync.aligned." form                                                      \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
                 : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])                  \
                 : "r"((left).x), "r"((left).y), "r"((left).z), "r"((left).w), "r"((right).x), \
                   "r"((right).y))
#define MMA_HALF(sums, left, right) MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", sums, left, right)
#define MMA_TF32(sums, left, right) MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", sums, left, right)
#define MMA_BYTES(sums, left, right) MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r", sums, left, right)
#endif

// wgmma

#define DECLARE_SUMS(count) asm volatile(".reg .b32 sum<" #count ">; .reg .pred continues;")

static inline void fence_for_wgmma(void)
{
    asm volatile("//@fence.proxy.async.shared::cta;" ::: "memory");
}
static inline void begin_wgmma(void) { asm volatile("//@wgmma.fence.sync.aligned;"); }
static inline void commit_wgmma(void) { asm volatile("//@wgmma.commit_group.sync.aligned;"); }
#define WAIT_FOR_WGMMA(pending) asm volatile("//@wgmma.wait_group.sync.aligned " #pending ";")

#define WGMMA(columns, sums, left, right, is_continued)                                   \
    asm volatile("setp.ne.b32 continues, %2, 0;\n"                                        \
                 "//@wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 {" sums \
                 "}, %0, %1, continues, 1, 1, 0, 0;" ::"l"(left),                         \
                 "l"(right), "r"(is_continued))

#define WGMMA_BYTES(columns, sums, left, right, is_continued)                           \
    asm volatile("setp.ne.b32 continues, %2, 0;\n"                                      \
                 "//@wgmma.mma_async.sync.aligned.m64n" #columns "k32.s32.u8.s8 {" sums \
                 "}, %0, %1, continues;" ::"l"(left),                                   \
                 "l"(right), "r"(is_continued))

#define READ(kind, block, a, b, c, d)                                               \
    asm volatile("mov.b32 %0, sum" #a "; mov.b32 %1, sum" #b "; mov.b32 %2, sum" #c \
                 "; mov.b32 %3, sum" #d ";"                                         \
                 : kind(block[0]), kind(block[1]), kind(block[2]), kind(block[3]))
#define READ_SUMS(block, a, b, c, d) READ("=f", block, a, b, c, d)
#define READ_INTEGER_SUMS(block, a, b, c, d) READ("=r", block, a, b, c, d)

#define WRITE_SUMS(block, a, b, c, d)                                                  \
    asm volatile("mov.f32 sum" #a ", %0; mov.f32 sum" #b ", %1; mov.f32 sum" #c ", %2" \
                 "; mov.f32 sum" #d ", %3;" ::"f"(block[0]),                           \
                 "f"(block[1]), "f"(block[2]), "f"(block[3]))

// Keeps the compiler from computing these words later, between two wgmma instructions.
static inline uint4 settled(uint4 words)
{
    uint a = words.x, b = words.y, c = words.z, d = words.w;
    asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
    return (uint4)(a, b, c, d);
}

// The left is in registers, as for mma.sync. If it `transposes`, the right's lines run along the columns.
#define WGMMA_FROM_REGISTERS(columns, sums, left, right, is_continued, transposes)         \
    asm volatile("setp.ne.b32 continues, %5, 0;\n"                                         \
                 "//@wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 {" sums  \
                 "}, {%0, %1, %2, %3}, %4, continues, 1, 1, " #transposes ";" ::"r"(left.x), \
                 "r"(left.y), "r"(left.z), "r"(left.w), "l"(right), "r"(is_continued))

// For each work-item of the warpgroup. An increase waits for what another has given up.
#define SET_REGISTERS(way, count) asm volatile("//@setmaxnreg." #way ".sync.aligned.u32 " #count ";")

// Barriers in local memory, on which copies can arrive too.

static inline void start_barrier(uint barrier, int count)
{
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(count) : "memory");
}

static inline void wait_at(uint barrier, int parity)
{
    asm volatile(
        "{.reg .pred done; again:\n"
        "//@mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again;\n}" ::"r"(
            barrier),
        "r"(parity)
        : "memory");
}

static inline void arrive_if(int condition, uint barrier)
{
    asm volatile(
        "{.reg .pred go; setp.ne.b32 go, %0, 0; @go mbarrier.arrive.shared.b64 _, [%1];}" ::"r"(
            condition),
        "r"(barrier)
        : "memory");
}

static inline void arrive_after_copies(uint barrier)
{
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
}

// The readers fence for wgmma. A fence here would wait for the loads of the next step.
static inline void arrive_after_stores_and_copies(uint barrier)
{
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(barrier) : "memory");
    arrive_if(1, barrier);
}

// Counts as one arrival, once all the bytes are there.
static inline void copy_in_bulk(uint to, global const void *from, int bytes, uint barrier)
{
    asm volatile("//@mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;\n"
                 "//@cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], "
                 "%2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}
