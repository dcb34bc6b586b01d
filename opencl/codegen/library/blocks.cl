// For quantised numbers: floats from their bits, and words that hold four codes of a byte each.

// look_up replaces each code, which is below 16, with that byte of a table of four words.
#ifdef HAS_PTX
static inline uint pick_bytes(uint low, uint high, uint nibbles)
{
    asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(nibbles));
    return low;
}

static inline float from_half_bits_float(int bits) { return unpack_float2(bits).lo; }

// An instruction picks among eight bytes. So both halves of the table are read, and a code's fourth
// bit picks between them.
static inline int look_up_int(int codes, int a, int b, int c, int d)
{
    uint nibbles = pick_bytes(codes | codes >> 4, 0, 0x20), places = nibbles & 0x7777;
    return pick_bytes(pick_bytes(a, b, places), pick_bytes(c, d, places), 0x3210 | (nibbles >> 1 & 0x4444));
}

#define BY_HALVES(lanes, part)                                                                     \
    static inline float##lanes from_half_bits_float##lanes(int##lanes bits)                        \
    {                                                                                              \
        return (float##lanes)(from_half_bits_float##part(bits.lo), from_half_bits_float##part(bits.hi)); \
    }                                                                                              \
    static inline int##lanes look_up_int##lanes(int##lanes codes, int##lanes a, int##lanes b, int##lanes c, int##lanes d) \
    {                                                                                              \
        return (int##lanes)(look_up_int##part(codes.lo, a.lo, b.lo, c.lo, d.lo), look_up_int##part(codes.hi, a.hi, b.hi, c.hi, d.hi)); \
    }

BY_HALVES(2, )
BY_HALVES(4, 2)
BY_HALVES(8, 4)
BY_HALVES(16, 8)
#define PORTABLE_FUNCTIONS(lanes)
#else
#define LEVEL(code) ((((code) & 8) != 0 ? (((code) & 4) != 0 ? d : c) : (((code) & 4) != 0 ? b : a)) >> (((code) & 3) << 3) & 255)
#define PORTABLE_FUNCTIONS(lanes)                                                                  \
    static inline float##lanes from_half_bits_float##lanes(int##lanes bits)                        \
    {                                                                                              \
        ushort##lanes halves = convert_ushort##lanes(bits);                                        \
        return vload_half##lanes(0, (private const half *)&halves);                                \
    }                                                                                              \
    static inline int##lanes look_up_int##lanes(int##lanes codes, int##lanes a, int##lanes b, int##lanes c, int##lanes d) \
    {                                                                                              \
        return LEVEL(codes) | LEVEL(codes >> 8) << 8 | LEVEL(codes >> 16) << 16 | LEVEL(codes >> 24) << 24; \
    }
#endif

#define BIT_FUNCTIONS(lanes)                                                                       \
    PORTABLE_FUNCTIONS(lanes)                                                                      \
    static inline float##lanes from_bits_float##lanes(int##lanes bits) { return as_float##lanes(bits); } \
    static inline int##lanes half_bits_int##lanes(float##lanes x)                                  \
    {                                                                                              \
        ushort##lanes bits;                                                                        \
        vstore_half##lanes(x, 0, (private half *)&bits);                                           \
        return convert_int##lanes(bits);                                                           \
    }

BIT_FUNCTIONS()
BIT_FUNCTIONS(2)
BIT_FUNCTIONS(4)
BIT_FUNCTIONS(8)
BIT_FUNCTIONS(16)
