// A generated kernel, with all that is needed to build and launch it. Pure data.
#ifndef CLFUSE_OPENCL_KERNEL_CODE_H
#define CLFUSE_OPENCL_KERNEL_CODE_H

#include "symbols/sizes.h"

typedef enum {
    ARGUMENT_BUFFER, // two arguments: the cl_mem that holds `buffer`, then its byte offset (ulong)
    ARGUMENT_IMAGE,  // the whole of `buffer`, which is another argument too, as an image of uint4
    ARGUMENT_WORKSPACE, // the same two, for workspace_bytes of scratch that last for this launch
    // A cl_mem of at least counter_count ints that starts as zeros. Each launch leaves it so, and
    // the launches of one queue may share it.
    ARGUMENT_COUNTERS,
    ARGUMENT_FAULT,  // a cl_mem of one int, in which the kernel may store a Fault
    ARGUMENT_INT,    // the low 32 bits of `value`
    ARGUMENT_ORIGIN, // an int: the Fault that the launcher has chosen for the checks of origin
                     // `value`
    ARGUMENT_LONG,
    ARGUMENT_FLOAT, // the low 32 bits of `value` are its bits
} ArgumentKind;

// As library/math.cl writes them. An index out of range is FAULT_INDEX or any number above it.
typedef enum { FAULT_NONE, FAULT_LOOPS, FAULT_INDEX } Fault;

typedef struct {
    ArgumentKind kind;
    uint32_t buffer;
    Size value;
    bool written; // of a buffer
} Argument;

// A kernel as a function that a chain of kernels can call (codegen/chain.h).
typedef struct {
    const char *text; // NULL if the target has no chains; it need not end with the link
    size_t length;
    int64_t local_bytes;
    int local_alignment;
    int hidden_sums; // PTX registers for wgmma, which the kernel declares
    int registers;   // for a work-item outside a chain; 0 leaves it to NVIDIA's assembler
    int64_t typical_groups;
    bool keeps_to_registers; // even if it has too few work-groups to share a compute unit
    bool awaits;  // the earlier links itself, so that it can first start to fetch its weights
    bool streams; // It awaits, and reads each weight once, past the caches, as a decoder does.
    bool has_spare_groups; // as some twins do (emit/function.c), which a chain cannot take
} LinkCode;

// The files of library/, as bits of Code.libraries.
enum {
    LIBRARY_MATH = 1,
    LIBRARY_PTX = 2, // Such a kernel does nothing until runtime/ptx.h has edited its PTX.
    LIBRARY_MATRIX = 4,
    LIBRARY_CPU = 8,
    LIBRARY_WARP = 16,
    LIBRARY_ATTENTION = 32,
    LIBRARY_CHAIN = 64,
    LIBRARY_TEAM = 128,
    LIBRARY_BLOCKS = 256,
    LIBRARY_CPU_DOTS = 512, // which needs LIBRARY_BLOCKS
    LIBRARY_GPU_DOTS = 1024,
    LIBRARY_SHUFFLES = 2048,
    LIBRARY_LANES = 4096, // It also makes the schedule's own library that of a twin.
    LIBRARY_BOARD = 8192,
};

enum { EXCHANGE_WORDS = 6 }; // of local memory that LIBRARY_WARP needs for each work-item

typedef struct {
    const char *name;        // holds a hash of the text, so equal kernels have equal names
    const char *text;        // the kernel function
    const char *description; // its form and tiling, in words
    uint32_t libraries;      // which fixed OpenCL C it calls; code_program adds that
    const char *own_library; // the schedule's, which it adds too; or NULL
    ARRAY(Argument) arguments;
    Size groups; // never 0
    int group_size;
    int subgroup_size;    // that it asks the compiler for, or 0
    int64_t piece_groups; // unless 0, it is launched in pieces of at most so many work-groups
    int waiting_groups;   // the most that wait at once for work-groups which have not started
    Size workspace_bytes;
    Size counter_count;
    LinkCode link;
} Code;

// What its arguments take of CL_DEVICE_MAX_PARAMETER_SIZE, with their padding.
int64_t code_argument_bytes(const Code *code);

// The source of one program with these kernels, equal ones merged. NULL if memory ran out.
const char *code_program(Arena *arena, const Code *const *codes, size_t count);

#endif
