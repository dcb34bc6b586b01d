#include "opencl/codegen/function.h"

#include "base/hash.h"

#include <inttypes.h>
#include <string.h>

// Offsets are arguments, so that layers which differ only in where their tensors lie share a
// kernel.
static void declare_buffers(Writer *writer)
{
    for (size_t i = 0; i < writer->buffers.count; i++) {
        const WriterBuffer *buffer = &writer->buffers.items[i];
        if (buffer->argument < 0) continue;
        const char *constness =
            writer->code->arguments.items[buffer->argument].written ? "" : "const ";
        const char *name = buffer->name, *type = storage_name(buffer->storage);
        writer->parameters.items[buffer->argument] =
            writer_format(writer, "global %s%s *%s%s, ulong %s_offset", constness, type,
                          buffer->is_pinned ? "" : "restrict ", name, name);
        text_print(&writer->declarations,
                   "    %s = (global %s%s *)((global %schar *)%s + %s_offset);\n", name, constness,
                   type, constness, name, name);
    }
}

// PoCL compiles a kernel's body three times over, but a function that the kernel calls only once.
static const char *cpu_text(Writer *writer, const char *head, const char *parameters,
                            const char *body)
{
    const char *name = writer->code->name;
    Text text = {.arena = writer->pool->arena};
    text_print(&text,
               "static __attribute__((noinline)) WHOLE_REGISTERS\nvoid work_%s(%s%s\n    size_t "
               "group_id)\n{\n%s\n",
               name, parameters, *parameters ? "," : "", body);
    text_print(&text, "%s(%s)\n{\n    work_%s(", head, parameters, name);
    // Each declaration ends in its parameter's name.
    for (const char *at = parameters, *end; *at; at = end + (*end == ',')) {
        end = at + strcspn(at, ",");
        for (at = end; !strchr(" *", at[-1]);) at--;
        text_print(&text, "%.*s, ", (int)(end - at), at);
    }
    text_print(&text, "get_group_id(0));\n}\n");
    return text_string(&text);
}

const char *kernel_storage(Arena *arena, const LinkCode *link)
{
    Text text = {.arena = arena};
    if (link->local_bytes)
        text_print(&text, "    local char pool[%" PRId64 "] __attribute__((aligned(%d)));\n",
                   link->local_bytes, link->local_alignment);
    if (link->hidden_sums) text_print(&text, "    BEGIN_SM_90A_KERNEL(%d);\n", link->hidden_sums);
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

void write_function(Writer *writer, const char *skeleton)
{
    Code *code = writer->code;
    declare_buffers(writer);
    Text list = {.arena = writer->pool->arena};
    for (size_t i = 0; i < writer->parameters.count; i++)
        text_print(&list, "%s\n    %s", i ? "," : "", writer->parameters.items[i]);
    const char *parameters = text_string(&list);
    text_add(&writer->body, "}\n");
    const char *body =
        joined(writer, text_string(&writer->declarations), text_string(&writer->body));

    const char *storage = kernel_storage(writer->pool->arena, &code->link);
    uint64_t hash =
        hash_string(body, hash_string(storage, hash_string(parameters, code->local_size[0])));
    code->name = writer_format(writer, "%s_%016" PRIx64, skeleton, hash);
    const char *head =
        writer_format(writer, "kernel __attribute__((reqd_work_group_size(%zu, 1, 1)))\nvoid %s",
                      code->local_size[0], code->name);
    bool is_cpu = target_is_cpu(writer->target);
    code->text =
        is_cpu
            ? cpu_text(writer, head, parameters, body)
            : joined(writer,
                     writer_format(writer, "%s(%s)\n{\n%s    size_t group_id = get_group_id(0);\n",
                                   head, parameters, storage),
                     body);
    if (is_cpu) code->libraries |= LIBRARY_CPU;
    if (!target_has_ptx(writer->target)) return;
    code->libraries |= LIBRARY_PTX;
    code->link.text = joined(writer,
                             writer_format(writer,
                                           "static inline __attribute__((always_inline))\nvoid "
                                           "link_%s(%s,\n    local char *pool, int group_id)\n{\n",
                                           code->name, parameters),
                             body);
}
