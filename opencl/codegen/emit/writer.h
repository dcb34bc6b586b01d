// Writes one kernel's source. It hands out fresh names, remembers which expressions already have
// one in the open scopes, and registers arguments as they are used.
#ifndef CLFUSE_OPENCL_CODEGEN_EMIT_WRITER_H
#define CLFUSE_OPENCL_CODEGEN_EMIT_WRITER_H

#include "opencl/kernel/code.h"
#include "opencl/kernel/kernel.h"
#include "opencl/target/target.h"

enum { LANE_VARIABLE = MAX_VARIABLES - 1, MAX_LANES = 16, MAX_SCOPES = 16 };

typedef struct {
    uint32_t id;
    clf_data_type storage;
    const char *name;
    const char *space; // "global", "local" or "private"
    int argument;      // its place in Code.arguments, or -1 for an array of the kernel's own
    bool is_loaded, is_pinned, is_streamed;
} WriterBuffer;

typedef struct {
    const char *type; // NULL for a buffer: whether it is written is known only at the end
    const char *name;
} Parameter;

typedef struct {
    ExprPool *pool;
    const Target *target;
    Code *code;
    Text declarations, body;
    ARRAY(Parameter) parameters; // for each of the code's arguments
    ARRAY(WriterBuffer) buffers;
    Table names; // of expressions
    const char *variable_names[MAX_VARIABLES];
    uint32_t next_variable, name_count, scope_count;
    Expr is_reversed;       // see Kernel
    uint64_t image_buffers; // too
    bool walks_in_bands;    // see contraction/product.c
    int spare_arguments;    // that may take the place of constant indices
    size_t await_at;        // in the body, if the link awaits
    Expr counter_count;     // so far
    const char *tickets;    // their counter, if the work-groups draw them
    int depth;
    struct {
        uint32_t serial, first_variable;
    } scopes[MAX_SCOPES];
} Writer;

Writer writer_start(ExprPool *pool, const Target *target, Code *code);
// Ends the body, and every scope that is still open.
void writer_finish(Writer *writer);

#define writer_format(writer, ...) arena_format((writer)->pool->arena, __VA_ARGS__)

void write_line(Writer *writer, const char *format, ...) PRINTF_LIKE(2);
// "header {", and the matching brace.
void write_open(Writer *writer, const char *format, ...) PRINTF_LIKE(2);
void write_close(Writer *writer);
// Ends an `if`, and opens its other branch.
void write_else(Writer *writer);
void write_close_to(Writer *writer, int depth);
void write_barrier(Writer *writer);
// In a chain, the kernel waits for the earlier links here and not at its start. Before this it may
// touch only constants. The whole work-group must get here. For `streams`, see LinkCode.
void writer_await_links(Writer *writer, bool streams);
// Ends the work-items for which the condition holds. Any return after a loop must be written so.
void write_return_if(Writer *writer, const char *condition);
// "type name = value;" with a fresh name that starts with the prefix.
const char *write_declaration(Writer *writer, const char *type, const char *prefix,
                              const char *value);

// The name that an expression was given in an open scope, or NULL.
const char *writer_recall(Writer *writer, Expr a);
const char *writer_remember(Writer *writer, Expr a, const char *name);

// A variable that lasts until the scope closes. One with no name must be substituted away.
Expr writer_variable(Writer *writer, const char *name, Expr extent);
// The same, declared with a value that lies in [0, extent).
Expr write_variable(Writer *writer, const char *name, Expr extent, const char *value);
// The position in a vector of this width.
Expr writer_lane(Writer *writer, int width);
static inline int lane_width(Expr lane) { return (int)lane->high + 1; }

typedef enum { USE_HINT, USE_LOAD, USE_STORE } BufferUse;

// A buffer that the kernel is given, or one that writer_array or writer_workspace made.
const WriterBuffer *writer_buffer(Writer *writer, uint32_t id, clf_data_type storage,
                                  BufferUse use);
// Keeps this buffer's loads on their side of each barrier, by not declaring it restrict.
void writer_pin_loads(Writer *writer, Expr load);
// Says that this buffer's elements are read once, so that they push nothing else out of the caches.
void writer_stream_loads(Writer *writer, Expr load);
uint32_t writer_array(Writer *writer, const char *space, const char *name, clf_data_type storage,
                      int64_t elements, int alignment);
// For the twins of a warp's instructions (library/warp.cl), once the launch has its size.
void declare_exchange(Writer *writer);
// Call it if the kernel calls shuffle_float or its vector forms.
void writer_use_shuffles(Writer *writer);
// The same for a matrix instruction of ATOM_LANES.
void writer_use_lanes(Writer *writer, const MatrixInstruction *instruction);
// The argument that has this buffer as an image, or NULL if it is not to be read so.
const char *writer_image(Writer *writer, const WriterBuffer *buffer);
uint32_t writer_workspace(Writer *writer, clf_data_type storage, Expr elements);
// So many more ints in the argument `counters`, which start as zeros and must be left so. Returns
// the place of the first, where a warp's widest vectors may start.
enum { COUNTER_ALIGNMENT = 32 * MAX_LANES };
Expr writer_counters(Writer *writer, Expr count);
// The argument `fault`, and the functions that take it.
void writer_use_fault(Writer *writer);
// Adds an argument that is no buffer, unless one of this name is there.
void writer_argument(Writer *writer, const char *type, const char *name, Argument argument);

// OpenCL C's names: "float8"; or "long", for an index that needs it.
const char *type_name(Writer *writer, ExprType type, int width);
const char *index_type_name(Expr a);

#endif
