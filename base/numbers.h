// Small integer helpers, and arithmetic that reports overflow.
#ifndef CLFUSE_BASE_NUMBERS_H
#define CLFUSE_BASE_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__((array)[0])))

static inline int64_t min_of(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_of(int64_t a, int64_t b) { return a > b ? a : b; }

// For a >= 0 and b > 0.
static inline int64_t ceil_divide(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t round_up(int64_t a, int64_t b) { return ceil_divide(a, b) * b; }

// For b > 0.
static inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static inline int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

static inline int64_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(int64_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
    return value;
}

// For qsort.
static inline int compare_uint32(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

// False on overflow.
static inline bool checked_add(int64_t a, int64_t b, int64_t *out_sum)
{
    return !__builtin_add_overflow(a, b, out_sum);
}

static inline bool checked_multiply(int64_t a, int64_t b, int64_t *out_product)
{
    return !__builtin_mul_overflow(a, b, out_product);
}

// False unless the text is decimal digits alone, and their number fits.
static inline bool read_digits(const char *text, int64_t *out_value)
{
    *out_value = 0;
    do {
        if (*text < '0' || *text > '9' || !checked_multiply(*out_value, 10, out_value) ||
            !checked_add(*out_value, *text - '0', out_value))
            return false;
    } while (*++text);
    return true;
}

#endif
