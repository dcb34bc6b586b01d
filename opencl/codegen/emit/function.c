#include "opencl/codegen/emit/function.h"

#include "base/hash.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <string.h>

static bool is_written(const Writer *writer, const WriterBuffer *buffer)
{
    return writer->code->arguments.items[buffer->argument].written;
}

static const char *pointee_type(Writer *writer, const WriterBuffer *buffer)
{
    return writer_format(writer, "global %s%s", is_written(writer, buffer) ? "" : "const ",
                         element_type(buffer->storage)->name);
}

// Offsets are arguments, so that layers which differ only in where their tensors lie share a
// kernel.
static void add_offsets(Writer *writer)
{
    for (size_t i = 0; i < writer->buffers.count; i++) {
        const WriterBuffer *buffer = &writer->buffers.items[i];
        if (buffer->argument < 0) continue;
        text_print(&writer->declarations, "    %s = (%s *)((global %schar *)%s + %s_offset);\n",
                   buffer->name, pointee_type(writer, buffer),
                   is_written(writer, buffer) ? "" : "const ", buffer->name, buffer->name);
    }
}

// `restrict` lets a compiler move loads across barriers. A link may read what other work-groups of
// the same launch wrote, so there only buffers that it just stores to have it, which still tells
// them from the rest.
static const char *parameter_list(Writer *writer, bool is_link)
{
    Text list = {.arena = writer->pool->arena};
    for (size_t i = 0; i < writer->parameters.count; i++) {
        const Parameter *parameter = &writer->parameters.items[i];
        text_print(&list, "%s\n    ", i ? "," : "");
        if (parameter->type) {
            const char *space = strchr(parameter->type, '*') ? "" : " ";
            text_print(&list, "%s%s%s", parameter->type, space, parameter->name);
            continue;
        }
        const WriterBuffer *buffer = writer->buffers.items;
        while (buffer->argument != (int)i) buffer++;
        bool restricts =
            !buffer->is_pinned && !(is_link && (buffer->is_loaded || !is_written(writer, buffer)));
        text_print(&list, "%s *%s%s, ulong %s_offset", pointee_type(writer, buffer),
                   restricts ? "restrict " : "", buffer->name, buffer->name);
    }
    return text_string(&list);
}

int64_t resident_groups(const Target *target, const Code *code, int registers)
{
    return min_of(target->local_bytes /
                      (code->link.local_bytes + target->family->reserved_local_bytes),
                  target->family->registers / registers / code->group_size);
}

// No more than the launch has for each compute unit, so that the others' registers are not held
// back.
static int64_t groups_side_by_side(const Target *target, const Code *code)
{
    int64_t resident = resident_groups(target, code, code->link.registers);
    int64_t needed = ceil_divide(code->link.typical_groups, target->compute_units);
    return max_of(code->link.keeps_to_registers ? resident : min_of(resident, needed), 1);
}

const char *kernel_opening(Arena *arena, const Target *target, const Code *code)
{
    const LinkCode *link = &code->link;
    Text text = {.arena = arena};
    if (link->local_bytes)
        text_print(&text, "    local char pool[%" PRId64 "] __attribute__((aligned(%d)));\n",
                   link->local_bytes, link->local_alignment);
    if (!target->has.inline_ptx) return text_string(&text);
    if (link->registers)
        text_print(&text, "    SHARE_UNIT_AMONG(%" PRId64 ");\n",
                   groups_side_by_side(target, code));
    if (link->hidden_sums) text_print(&text, "    DECLARE_SUMS(%d);\n", link->hidden_sums);
    text_add(&text, "    BEGIN_KERNEL();\n");
    return text_string(&text);
}

// Formatting text as long as a kernel's body would be slow.
static const char *joined(Writer *writer, const char *first, const char *second)
{
    Text text = {.arena = writer->pool->arena};
    text_add(&text, first);
    text_add(&text, second);
    return text_string(&text);
}

// A program may hold a link several times, in chains and alone. `sequel` follows it in the text.
static void write_link(Writer *writer, const char *signature, const char *body, const char *sequel)
{
    const char *name = writer->code->name;
    Text text = {.arena = writer->pool->arena};
    text_print(&text, "#ifndef HAS_%s\n#define HAS_%s\n%s\n{\n", name, name, signature);
    text_add(&text, body);
    text_add(&text, "#endif\n\n");
    writer->code->link.length = text.length;
    text_add(&text, sequel);
    writer->code->link.text = text_string(&text);
}

// PoCL compiles a kernel's body three times over, but a function that the kernel calls only once.
// So here the kernel is a call of its link. PoCL 7.1 inlines that, puts barriers into the loops
// that it knows all work-items to enter, and may then never finish compiling. The first condition,
// which always holds, keeps it from knowing. The second fails in an idle launch
// (runtime/dispatch.h).
static void write_for_cpu(Writer *writer, const char *head, const char *parameters,
                          const char *body)
{
    Code *code = writer->code;
    Text text = {.arena = writer->pool->arena};
    text_print(
        &text,
        "%s(%s)\n{\n    if (get_local_id(0) == 0 && get_num_groups(1) == 1)\n        link_%s(",
        head, parameters, code->name);
    for (size_t i = 0; i < writer->parameters.count; i++) {
        const Parameter *parameter = &writer->parameters.items[i];
        text_print(&text, "%s, ", parameter->name);
        if (!parameter->type) text_print(&text, "%s_offset, ", parameter->name);
    }
    text_add(&text, "get_group_id(0));\n}\n");
    write_link(writer,
               writer_format(writer,
                             "static __attribute__((noinline)) WHOLE_REGISTERS\n"
                             "void link_%s(%s%s\n    size_t group_id)",
                             code->name, parameters, *parameters ? "," : ""),
               body, text_string(&text));
    code->text = code->link.text;
    code->libraries |= LIBRARY_CPU;
}

// `body` ends with the writer's own.
static const char *with_await(Writer *writer, const char *body)
{
    size_t before = strlen(body) - writer->body.length + writer->await_at;
    Text text = {.arena = writer->pool->arena};
    text_append(&text, body, before);
    text_print(&text, "    await_links(done, seen, earlier, needed, %d, %d);\n",
               writer->code->group_size, writer->code->link.streams);
    text_add(&text, body + before);
    return text_string(&text);
}

// A ticket passes through the pool, since four more bytes could cost a place on the compute unit.
//
// PoCL deals work-groups to its threads in batches, and a thread that waits holds back the rest of
// its batch. So a twin that waits for later tickets has more spare work-groups than can be held
// back, which leaves one to draw each ticket that is waited for. Those with later tickets end at
// once.
static const char *group_id_from_ticket(Writer *writer)
{
    enum { LARGEST_BATCH = 256 };
    const char *text =
        writer_format(writer,
                      "size_t group_id = take_ticket(counters + %s, get_num_groups(0), "
                      "(local int *)pool, false, 0, 0);\n    barrier(CLK_LOCAL_MEM_FENCE)",
                      writer->tickets);
    if (!writer->target->has.emulation || !writer->code->waiting_groups) return text;
    Code *code = writer->code;
    Symbols *symbols = &writer->pool->symbols;
    int spare = LARGEST_BATCH * writer->target->compute_units;
    code->groups = size_offset(symbols, size_scale(symbols, code->groups, 2), spare);
    code->link.has_spare_groups = true;
    return writer_format(writer, "%s;\n    if (2 * group_id + %d >= get_num_groups(0)) return",
                         text, spare);
}

static const char *group_id(Writer *writer)
{
    if (writer->tickets) return group_id_from_ticket(writer);
    // A launch's later pieces start at an offset, which get_group_id leaves out.
    if (!writer->target->family->has_watchdog) return "size_t group_id = get_group_id(0)";
    return writer_format(writer, "size_t group_id = get_global_id(0) / %d",
                         writer->code->group_size);
}

static void write_for_gpu(Writer *writer, const char *head, const char *parameters,
                          const char *opening, const char *body)
{
    Code *code = writer->code;
    code->text = joined(writer,
                        writer_format(writer, "%s(%s)\n{\n%s    %s;\n", head, parameters, opening,
                                      group_id(writer)),
                        body);
    if (!writer->target->has.group_ordering) return;
    write_link(writer,
               writer_format(writer,
                             "static inline __attribute__((always_inline))\n"
                             "void link_%s(%s,\n    local char *pool, int group_id%s)",
                             code->name, parameter_list(writer, true),
                             code->link.awaits
                                 ? ", global int *done, int seen, int earlier, int needed"
                                 : ""),
               code->link.awaits ? with_await(writer, body) : body, "");
}

// Those that follow from the target, and not from what the kernel says.
static void add_vendor_libraries(const Capabilities *has, Code *code)
{
    if (has->inline_ptx) {
        code->libraries |= LIBRARY_PTX;
        code->own_library = has->library;
    }
    if (has->byte_dot && code->libraries & LIBRARY_BLOCKS) code->libraries |= LIBRARY_GPU_DOTS;
}

void write_function(Writer *writer, const char *skeleton)
{
    Code *code = writer->code;
    add_offsets(writer);
    const char *parameters = parameter_list(writer, target_is_cpu(writer->target));
    text_add(&writer->body, "}\n");
    const char *body =
        joined(writer, text_string(&writer->declarations), text_string(&writer->body));

    const char *opening = kernel_opening(writer->pool->arena, writer->target, code);
    const char *attributes =
        writer_format(writer, "reqd_work_group_size(%d, 1, 1)", code->group_size);
    if (code->subgroup_size)
        attributes = writer_format(writer, "%s, intel_reqd_sub_group_size(%d)", attributes,
                                   code->subgroup_size);
    // The same text may mean another kernel with other libraries.
    add_vendor_libraries(&writer->target->has, code);
    uint64_t hash = hash_string(attributes, code->libraries);
    hash = hash_string(body, hash_string(opening, hash_string(parameters, hash)));
    code->name = writer_format(writer, "%s_%016" PRIx64, skeleton, hash);
    const char *head =
        writer_format(writer, "kernel __attribute__((%s))\nvoid %s", attributes, code->name);
    if (target_is_cpu(writer->target))
        write_for_cpu(writer, head, parameters, body);
    else
        write_for_gpu(writer, head, parameters, opening, body);
}
