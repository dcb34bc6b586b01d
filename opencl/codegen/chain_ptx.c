// A chain for NVIDIA's GPUs. Its work-groups are those of its links, one link after another. Each
// counts itself done when it ends, and first waits until all work-groups of the earlier links have
// (library/chain.cl). The hardware starts work-groups in the order of their numbers, so whatever
// one waits for is already running, and the chain cannot deadlock whatever else shares the device.
#include "base/numbers.h"
#include "opencl/codegen/chain_forms.h"
#include "opencl/codegen/function.h"

enum {
    MAX_ARGUMENTS = 112,
    MAX_PREFETCH_BYTES = 8 << 20,
    USUAL_REGISTERS = 96,
};

// What the chain's work-groups must have: the most that any link needs. Registers are left to
// the assembler, since asking for more made no chain faster.
static Code greatest_needs(const Code *const *codes, int count)
{
    Code chain = {.global_size = {0, 1, 1}, .local_size = {0, 1, 1}};
    for (int i = 0; i < count; i++) {
        const Code *code = codes[i];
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

// All links get the largest one's share of a compute unit.
bool ptx_chain_pays(const Target *target, const Code *const *codes, int count)
{
    size_t arguments = 0;
    for (int i = 0; i < count; i++) {
        if (codes[i]->local_size[0] % WARP_SIZE) return false;
        arguments += codes[i]->arguments.count;
    }
    Code chain = greatest_needs(codes, count);
    int64_t resident = resident_groups(target, &chain, USUAL_REGISTERS);
    // The next link should be waiting in place, and no link should need many waves.
    return count <= MAX_GPU_LINKS && arguments <= MAX_ARGUMENTS && resident >= 2 &&
           2 * chain.link.typical_groups <= 3 * resident * target->compute_units;
}

// Returns the arguments of the link's call. If the link waits, it writes the prefetches among them.
static const char *pass_arguments(Chain *chain, const Link *link, bool waits, const char *first,
                                  const char *end)
{
    Text call = {.arena = chain->arena};
    for (size_t i = 0; i < link->code->arguments.count; i++) {
        Argument argument = link->code->arguments.items[i];
        if (argument.kind != ARGUMENT_BUFFER && argument.kind != ARGUMENT_WORKSPACE) {
            text_print(&call, "%s, ", chain_take(chain, argument));
            continue;
        }
        LinkBuffer place = link->buffers[i];
        const char *name = chain_take(
            chain, (Argument){ARGUMENT_BUFFER, place.buffer, .written = argument.written});
        text_print(&call, "(global void *)%s, %s_offset", name, name);
        if (!place.constant_bytes)
            text_print(&call, " + %s",
                       chain_take(chain, (Argument){ARGUMENT_LONG, .value = place.offset}));
        text_print(&call, ", ");
        if (waits && place.constant_bytes && place.constant_bytes <= MAX_PREFETCH_BYTES)
            text_print(&chain->body,
                       "        prefetch_share(%s + %s_offset, %s, group - %s, %s - %s, %zu);\n",
                       name, name, chain_take_int(chain, place.constant_bytes), first, end, first,
                       link->code->local_size[0]);
    }
    return text_string(&call);
}

static void write_links(Chain *chain, const Link *links, int count, const char *total)
{
    const char *earlier = "0", *first = "0";
    int64_t groups = 0;
    for (int i = 0; i < count; i++) {
        const Code *code = links[i].code;
        size_t size = code->local_size[0];
        groups += (int64_t)(code->global_size[0] / size);
        const char *end = chain_take_int(chain, groups);
        text_print(&chain->body, "%sif (group < %s) {\n", i ? " else " : "    ", end);
        if (size < chain->code.local_size[0])
            text_print(&chain->body, "        if (get_local_id(0) >= %zu) return;\n", size);
        const char *arguments = pass_arguments(chain, &links[i], i > 0, first, end);
        if (i)
            text_print(&chain->body, "        await_links(done, %s, %s, %zu);\n", earlier, first,
                       size);
        text_print(&chain->body, "        link_%s(%spool, group - %s);\n", code->name, arguments,
                   first);
        text_print(&chain->body, "        count_done(done, %s, %zu);\n    }", total, size);
        earlier = first;
        first = end;
    }
}

void write_ptx_chain(Chain *chain, const Link *links, int count)
{
    const Code *codes[MAX_GPU_LINKS] = {0};
    int64_t groups = 0;
    for (int i = 0; i < count; i++) {
        codes[i] = links[i].code;
        groups += (int64_t)(codes[i]->global_size[0] / codes[i]->local_size[0]);
    }
    Code *code = &chain->code;
    *code = greatest_needs(codes, count);
    code->global_size[0] = (size_t)groups * code->local_size[0];
    code->libraries = LIBRARY_CHAIN;
    code->link.local_bytes = max_of(code->link.local_bytes, 1); // Each link takes the pool.
    code->link.local_alignment = (int)max_of(code->link.local_alignment, 1);
    text_print(&chain->body, "%s    int group = get_group_id(0);\n",
               kernel_opening(chain->arena, chain->target, code));
    const char *counters = chain_take(chain, (Argument){ARGUMENT_COUNTERS});
    text_print(&chain->body, "    global int *done = %s + %s;\n", counters,
               chain_take_int(chain, code->counter_count++));
    write_links(chain, links, count, chain_take_int(chain, groups));
}
