#include "adapters/onnx/lowering/numbers.h"

#include "base/half.h"

#include <string.h>

typedef union {
    double float64;
    float float32;
    uint16_t float16;
    int64_t int64;
    int32_t int32;
    int8_t int8;
    uint8_t uint8;
} ElementBytes;

bool is_float(OnnxType type)
{
    return type == ONNX_FLOAT32 || type == ONNX_FLOAT16 || type == ONNX_FLOAT64;
}

Number load_number(OnnxType type, const void *element)
{
    ElementBytes bytes;
    memcpy(&bytes, element, onnx_type_size(type));
    switch (type) {
    case ONNX_FLOAT64: return (Number){.real = bytes.float64};
    case ONNX_FLOAT32: return (Number){.real = bytes.float32};
    case ONNX_FLOAT16: return (Number){.real = half_to_float(bytes.float16)};
    case ONNX_INT64: return (Number){bytes.int64};
    case ONNX_INT32: return (Number){bytes.int32};
    case ONNX_INT8: return (Number){(int64_t)bytes.int8};
    default: return (Number){bytes.uint8};
    }
}

void store_number(OnnxType type, Number x, void *out_element)
{
    ElementBytes bytes;
    switch (type) {
    case ONNX_FLOAT64: bytes.float64 = x.real; break;
    case ONNX_FLOAT32: bytes.float32 = (float)x.real; break;
    case ONNX_FLOAT16: bytes.float16 = half_from_float((float)x.real); break;
    case ONNX_INT64: bytes.int64 = x.integer; break;
    case ONNX_INT32: bytes.int32 = (int32_t)x.integer; break;
    case ONNX_BOOL: bytes.uint8 = x.integer != 0; break;
    default: bytes.uint8 = (uint8_t)x.integer;
    }
    memcpy(out_element, &bytes, onnx_type_size(type));
}

int64_t number_bits(OnnxType type, Number x)
{
    return is_float(type) ? (ElementBytes){.float64 = x.real}.int64 : x.integer;
}

Number number_from_bits(OnnxType type, int64_t bits)
{
    return load_number(is_float(type) ? ONNX_FLOAT64 : ONNX_INT64, &bits);
}

Size number_size(Symbols *symbols, OnnxType type, Number x)
{
    int64_t bits = number_bits(type, x);
    return x.symbol == HELD_SYMBOL ? size_held(symbols, bits) : (Size){bits, x.symbol};
}

Number size_number(const Symbols *symbols, OnnxType type, Size a)
{
    Number x = number_from_bits(type, a.value);
    if (a.symbol) x.symbol = size_changes(symbols, a) ? a.symbol : HELD_SYMBOL;
    return x;
}

Size hold_size(Symbols *symbols, Size a)
{
    return a.symbol ? size_held(symbols, size_pin(symbols, a)) : a;
}

Number hold_number(Symbols *symbols, OnnxType type, Number x)
{
    if (!number_changes(x)) return x;
    return size_number(symbols, type, hold_size(symbols, number_size(symbols, type, x)));
}
