#include "opencl/codegen/generate.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/function.h"
#include "opencl/codegen/skeletons.h"

#include <string.h>

Code generate_code(ExprPool *pool, const Target *target, const Kernel *kernel, const Tiling *tiling)
{
    static const char *const names[] = {[SKELETON_MAP] = "map",
                                        [SKELETON_WINDOW] = "window",
                                        [SKELETON_ROW] = "row",
                                        [SKELETON_CONTRACT] = "contract",
                                        [SKELETON_ATTENTION] = "attention",
                                        [SKELETON_RECURRENCE] = "recurrence",
                                        [SKELETON_SORT] = "sort",
                                        [SKELETON_SCATTER] = "scatter"};
    Code code;
    Writer writer = writer_start(pool, target, &code);
    writer.is_reversed = kernel->is_reversed;
    writer.image_buffers = kernel->image_buffers;
    switch (kernel->skeleton) {
    case SKELETON_MAP: write_map(&writer, kernel); break;
    case SKELETON_WINDOW: write_window(&writer, kernel); break;
    case SKELETON_ROW: write_row(&writer, kernel); break;
    case SKELETON_ATTENTION: write_attention(&writer, kernel); break;
    case SKELETON_RECURRENCE: write_recurrence(&writer, kernel); break;
    case SKELETON_SORT: write_sort(&writer, kernel); break;
    case SKELETON_SCATTER: write_scatter(&writer, kernel); break;
    case SKELETON_CONTRACT: write_contraction(&writer, kernel, tiling); break;
    }
    bool is_reversed = kernel->is_reversed && kernel->is_reversed->value;
    code.description =
        writer_format(&writer, "%s%s%s", code.description,
                      writer.walks_in_bands ? ", in bands" : "", is_reversed ? ", backwards" : "");
    writer_finish(&writer);
    write_function(&writer, names[kernel->skeleton]);
    return code;
}

int64_t code_argument_bytes(const Code *code)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < code->arguments.count; i++) {
        ArgumentKind kind = code->arguments.items[i].kind;
        int64_t size =
            kind == ARGUMENT_INT || kind == ARGUMENT_ORIGIN || kind == ARGUMENT_FLOAT ? 4 : 8;
        bool has_offset = kind == ARGUMENT_BUFFER || kind == ARGUMENT_WORKSPACE;
        bytes = round_up(bytes, size) + (has_offset ? 2 * size : size);
    }
    return bytes;
}

extern const char cl_cpu[], cl_ptx[], cl_chain[], cl_threads[], cl_team[], cl_math[], cl_matrix[],
    cl_warp[], cl_attention[], cl_blocks[], cl_cpu_dots[], cl_gpu_dots[], cl_shuffles[], cl_lanes[],
    cl_board[];

const char *code_program(Arena *arena, const Code *const *codes, size_t count)
{
    static const struct {
        uint32_t bit;
        const char *source;
    } libraries[] = {{LIBRARY_CPU, cl_cpu},
                     {LIBRARY_PTX, cl_ptx},
                     {LIBRARY_CHAIN, cl_chain},
                     {LIBRARY_TEAM, cl_threads},
                     {LIBRARY_TEAM, cl_team},
                     {LIBRARY_MATH, cl_math},
                     {LIBRARY_MATRIX, cl_matrix},
                     {LIBRARY_WARP, cl_warp},
                     {LIBRARY_ATTENTION, cl_attention},
                     {LIBRARY_GPU_DOTS, cl_gpu_dots},
                     {LIBRARY_BLOCKS, cl_blocks},
                     {LIBRARY_CPU_DOTS, cl_cpu_dots},
                     {LIBRARY_SHUFFLES, cl_shuffles},
                     {LIBRARY_LANES, cl_lanes},
                     {LIBRARY_BOARD, cl_board}};
    uint32_t used = 0;
    const char *own = NULL;
    for (size_t i = 0; i < count; i++) {
        used |= codes[i]->libraries;
        if (codes[i]->own_library) own = codes[i]->own_library;
    }
    Text text = {.arena = arena};
    if (own) text_print(&text, "%s%s\n", used & LIBRARY_LANES ? "#define EMULATED\n" : "", own);
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (used & libraries[i].bit) text_print(&text, "%s\n", libraries[i].source);

    Table written = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        const char *name = codes[i]->name;
        if (table_get(&written, name, strlen(name))) continue;
        if (!table_put(&written, name, strlen(name), name)) return NULL;
        text_add(&text, codes[i]->text);
        text_add(&text, "\n");
    }
    return text_string(&text);
}
