#include "opencl/codegen/chain.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "opencl/codegen/function.h"

#include <inttypes.h>

enum {
    MAX_ARGUMENTS = 100,
    MAX_PREFETCH_BYTES = 8 << 20,
    USUAL_REGISTERS = 96,
};

// What the chain's work-groups must have: the most that any link needs.
static Code greatest_needs(const Code *const *codes, int count)
{
    Code chain = {.global_size = {0, 1, 1}, .local_size = {0, 1, 1}};
    for (int i = 0; i < count; i++) {
        const Code *code = codes[i];
        chain.libraries |= code->libraries;
        chain.needs_sm_90a |= code->needs_sm_90a;
        chain.local_size[0] =
            (size_t)max_of((int64_t)chain.local_size[0], (int64_t)code->local_size[0]);
        chain.counter_count = max_of(chain.counter_count, code->counter_count);
        chain.link.local_bytes = max_of(chain.link.local_bytes, code->link.local_bytes);
        chain.link.local_alignment =
            (int)max_of(chain.link.local_alignment, code->link.local_alignment);
        chain.link.hidden_sums = (int)max_of(chain.link.hidden_sums, code->link.hidden_sums);
        chain.link.typical_groups = max_of(chain.link.typical_groups, code->link.typical_groups);
    }
    return chain;
}

bool chain_pays(const Target *target, const Code *const *codes, int count)
{
    size_t arguments = 0;
    for (int i = 0; i < count; i++) {
        if (!codes[i]->link.text || codes[i]->local_size[0] % WARP_SIZE) return false;
        arguments += codes[i]->arguments.count;
    }
    Code chain = greatest_needs(codes, count);
    int64_t resident = min_of(target->local_bytes / (chain.link.local_bytes + RESERVED_LOCAL_BYTES),
                              UNIT_REGISTERS / USUAL_REGISTERS / (int64_t)chain.local_size[0]);
    // The next link should be waiting in place, and no link should need many waves.
    return count <= MAX_LINKS && arguments <= MAX_ARGUMENTS && resident >= 2 &&
           2 * chain.link.typical_groups <= 3 * resident * target->compute_units;
}

typedef struct {
    Arena *arena;
    Code code;
    Text parameters, body;
    int64_t groups; // of the links so far
} Chain;

// The name of a new argument, or of the buffer, counters or fault flag if the chain already takes
// it.
static const char *take(Chain *chain, Argument argument)
{
    static const char *const types[] = {
        [ARGUMENT_BUFFER] = "global char *", [ARGUMENT_COUNTERS] = "global int *",
        [ARGUMENT_FAULT] = "global int *",   [ARGUMENT_INT] = "int ",
        [ARGUMENT_ORIGIN] = "int ",          [ARGUMENT_LONG] = "long ",
        [ARGUMENT_FLOAT] = "float "};
    Argument *known = chain->code.arguments.items;
    size_t count = chain->code.arguments.count, at = argument.kind < ARGUMENT_INT ? 0 : count;
    while (at < count && (known[at].kind != argument.kind || known[at].buffer != argument.buffer))
        at++;
    const char *name = arena_format(chain->arena, "a%zu", at);
    if (at == count) {
        ARRAY_PUSH(chain->arena, &chain->code.arguments, argument);
        text_print(&chain->parameters, "%s\n    %s%s", at ? "," : "", types[argument.kind], name);
        if (argument.kind == ARGUMENT_BUFFER)
            text_print(&chain->parameters, ", ulong %s_offset", name);
    }
    chain->code.arguments.items[at].written |= argument.written;
    return name;
}

static const char *take_int(Chain *chain, int64_t value)
{
    return take(chain, (Argument){ARGUMENT_INT, .value = value});
}

// Returns the arguments of the link's call, and writes the prefetches among them.
static const char *pass_arguments(Chain *chain, const Link *link, const char *first,
                                  const char *end)
{
    Text call = {.arena = chain->arena};
    for (size_t i = 0; i < link->code->arguments.count; i++) {
        Argument argument = link->code->arguments.items[i];
        if (argument.kind != ARGUMENT_BUFFER && argument.kind != ARGUMENT_WORKSPACE) {
            text_print(&call, "%s, ", take(chain, argument));
            continue;
        }
        LinkBuffer place = link->buffers[i];
        const char *name =
            take(chain, (Argument){ARGUMENT_BUFFER, place.buffer, .written = argument.written});
        text_print(&call, "(global void *)%s, %s_offset", name, name);
        if (!place.constant_bytes)
            text_print(&call, " + %s",
                       take(chain, (Argument){ARGUMENT_LONG, .value = place.offset}));
        text_print(&call, ", ");
        if (chain->groups && place.constant_bytes && place.constant_bytes <= MAX_PREFETCH_BYTES)
            text_print(&chain->body,
                       "        prefetch_share(%s + %s_offset, %s, group - %s, %s - %s, %zu);\n",
                       name, name, take_int(chain, place.constant_bytes), first, end, first,
                       link->code->local_size[0]);
    }
    return text_string(&call);
}

static void write_links(Chain *chain, const Link *links, int count, const char *total)
{
    const char *earlier = "0", *first = "0";
    for (int i = 0; i < count; i++) {
        const Code *code = links[i].code;
        size_t size = code->local_size[0];
        int64_t groups = chain->groups + (int64_t)(code->global_size[0] / size);
        const char *end = take_int(chain, groups);
        text_print(&chain->body, "%sif (group < %s) {\n", i ? " else " : "    ", end);
        if (size < chain->code.local_size[0])
            text_print(&chain->body, "        if (get_local_id(0) >= %zu) return;\n", size);
        const char *arguments = pass_arguments(chain, &links[i], first, end);
        if (i)
            text_print(&chain->body, "        await_links(done, %s, %s, %zu);\n", earlier, first,
                       size);
        text_print(&chain->body, "        link_%s(%spool, group - %s);\n", code->name, arguments,
                   first);
        text_print(&chain->body, "        count_done(done, %s, %zu);\n    }", total, size);
        chain->groups = groups;
        earlier = first;
        first = end;
    }
}

Code chain_code(Arena *arena, const Link *links, int count)
{
    const Code *codes[MAX_LINKS];
    int64_t groups = 0;
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++) {
        const Code *code = codes[i] = links[i].code;
        groups += (int64_t)(code->global_size[0] / code->local_size[0]);
        // Other chains of the program may hold the same link.
        text_print(&text, "#ifndef HAS_%s\n#define HAS_%s\n", code->name, code->name);
        text_add(&text, code->link.text);
        text_add(&text, "#endif\n\n");
    }
    Chain chain = {arena, greatest_needs(codes, count), {.arena = arena}, {.arena = arena}};
    Code *code = &chain.code;
    code->global_size[0] = (size_t)groups * code->local_size[0];
    code->libraries |= LIBRARY_CHAIN;
    code->link.local_bytes = max_of(code->link.local_bytes, 1); // Each link takes the pool.
    code->link.local_alignment = (int)max_of(code->link.local_alignment, 1);
    text_print(&chain.body, "%s    int group = get_group_id(0);\n",
               kernel_storage(arena, &code->link));
    const char *counters = take(&chain, (Argument){ARGUMENT_COUNTERS});
    text_print(&chain.body, "    global int *done = %s + %s;\n", counters,
               take_int(&chain, code->counter_count++));
    write_links(&chain, links, count, take_int(&chain, groups));

    const char *rest = arena_format(arena, "(%s)\n{\n%s\n}\n", text_string(&chain.parameters),
                                    text_string(&chain.body));
    code->name = arena_format(arena, "chain_%016" PRIx64, hash_string(rest, 0));
    text_print(&text, "kernel __attribute__((reqd_work_group_size(%zu, 1, 1)))\nvoid %s%s",
               code->local_size[0], code->name, rest);
    code->text = text_string(&text);
    code->schedule = arena_format(arena, "chain of %d kernels", count);
    return *code;
}
