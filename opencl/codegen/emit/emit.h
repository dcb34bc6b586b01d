// Expressions as OpenCL C. Skeletons touch tensors only through these functions, so epilogues,
// views and casts are written once.
//
// An expression that uses the lane variable stands for a vector. Each access in it becomes one
// vector load or store if its address is contiguous in the lane and its mask is not, and else goes
// in pieces.
#ifndef CLFUSE_OPENCL_CODEGEN_EMIT_EMIT_H
#define CLFUSE_OPENCL_CODEGEN_EMIT_EMIT_H

#include "opencl/codegen/emit/writer.h"

// Each writes what is needed, and returns an operand. A name is reused while its scope is open, so
// an expression must not be emitted again in that scope after a register or array in it has
// changed.
const char *emit_scalar(Writer *writer, Expr a);
// A float or int vector of the lane's width, even if all lanes are equal.
const char *emit_vector(Writer *writer, Expr a, Expr lane);

// A loop over [0, count), where count is at most the variable's extent. The caller closes it.
Expr emit_loop(Writer *writer, const char *name, Expr extent, Expr count);
// Opens a scope that runs if the mask holds.
void emit_if(Writer *writer, Expr mask);
// A variable that can be assigned to, as a register.
Expr emit_accumulator(Writer *writer, Expr initial, Expr lane);
void emit_assignment(Writer *writer, Expr accumulator, Expr value, Expr lane);

// For emit.c, from indices.c.
// A parameter, or an index of parameters and constants alone. Kernels take it as an argument.
bool is_host_computable(Expr a);
// The value of an index that is a sum, product, quotient, remainder, minimum, maximum or xor.
const char *index_operation(Writer *writer, Expr a);

// From sliding.c: whether a CPU has a vector form of a mask on indices, or of a load that is
// strided or under such a mask; and for emit.c and access.c, its value.
bool is_sliding_mask(const Writer *writer, Expr mask, Expr lane);
bool is_sliding_load(const Writer *writer, Expr load, Expr lane);
const char *sliding_mask(Writer *writer, Expr mask, Expr lane);
const char *sliding_load(Writer *writer, Expr load, Expr lane);

// The rest is in access.c.

typedef enum {
    ACCESS_SCATTERED,
    ACCESS_CONTIGUOUS, // with one mask for all lanes
    ACCESS_ALIGNED,    // and at a multiple of the width
} Access;

Access access_kind(ExprPool *pool, Expr mask, Expr address, Expr lane);
// If a mask holds for the first few lanes or for none: how many, where it holds for lane 0. Else
// NULL.
Expr leading_lanes(ExprPool *pool, Expr mask, Expr lane);
// The address of lane 0, as a pointer. It must be evaluated only where it lies inside the buffer.
const char *emit_pointer(Writer *writer, const WriterBuffer *buffer, Expr address, Expr lane);
// The same as a ulong, which may lie anywhere.
const char *emit_byte_address(Writer *writer, WriterBuffer buffer, Expr address);
// For emit.c: a load's value, or NULL if its lanes must be loaded one by one.
const char *emit_load(Writer *writer, Expr load, Expr lane);
void emit_store(Writer *writer, Store store, Expr lane);
// Eight lanes as halves in a uint4, or two in a uint. What lies so in memory is loaded as it is,
// and codes are scaled as halves.
const char *emit_halves(Writer *writer, Expr value, Expr lane);
// Brings what a load would read into a GPU's cache, "L1" or "L2". The constant 0 stands for none.
void emit_prefetch(Writer *writer, const char *level, Expr load);
// A CPU's own prefetcher follows about so many places in memory at once.
enum { CPU_STREAMS = 24 };
// One of library/cpu.cl's prefetches, for the address of lane 0. It need not be inside the buffer.
void emit_hint(Writer *writer, const char *hint, uint32_t buffer, clf_data_type storage,
               Expr address);

// Floats in an array of the kernel's own, which need no mask. Ints may be stored so too.
uint32_t private_array(Writer *writer, const char *name, int64_t lines, int length);
Expr array_load(ExprPool *pool, uint32_t array, Expr address);
void array_store(Writer *writer, uint32_t array, Expr address, Expr value, Expr lane);

// Call it before emitting what holds these loads (coalesce.c).
void coalesce_loads(Writer *writer, const ExprList *loads, Expr lane);
// Appends the scalar loads of ints that any lane of the value needs, and that the list lacks.
void collect_words(ExprPool *pool, Expr value, Expr lane, ExprList *words);
// Loads them all now, in aligned vectors where they fill one.
void emit_words(Writer *writer, const ExprList *words);

// One place at which a kernel's stores happen. Where its mask is false, nothing is read or stored.
typedef struct {
    Bindings bindings;
    Expr mask;
} Point;

// Loads what a value needs, but for what depends on a result, so that all of it is in flight now.
void emit_loads(Writer *writer, Expr value, Expr lane);
void load_for_store(Writer *writer, Store store, const Point *point, Expr lane);
// The given stores at each of the points.
void emit_stores(Writer *writer, const Store *stores, size_t store_count, const Point *points,
                 size_t point_count, Expr lane);

#endif
