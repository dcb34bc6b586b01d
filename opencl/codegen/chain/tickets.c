// A chain for NVIDIA's GPUs, and its twin. Its work-groups are those of its links, one link after
// another. Each counts itself done when it ends, and first waits until all work-groups of the
// earlier links have (library/chain.cl).
//
// A work-group's number is a ticket that it draws as it starts. So it waits only for work-groups
// that are already running, in whatever order the hardware starts them and whatever else shares the
// device, and the chain cannot deadlock.
//
// With rounds, the tickets go on through the same links again. So one launch and one copy of the
// code serve several of a decoder's layers, whose weights load while the layer before still runs.
#include "base/numbers.h"
#include "opencl/codegen/chain/draft.h"
#include "opencl/codegen/emit/function.h"

#include <inttypes.h>

enum {
    MAX_ARGUMENTS = 112,
    MAX_PREFETCH_BYTES = 8 << 20,
    MAX_SCALES_BYTES = 64 << 10,
    USUAL_REGISTERS = 96,
    COUNTERS_IN_LINE = 32, // Tickets are drawn away from the line that waiting work-groups poll.
};
_Static_assert(MAX_ROUNDS == 4, "library/chain.cl's IN_ROUND and IN_ROUNDS_OF are for four");

// What the chain's work-groups must have: the most that any link needs. Registers are mostly left
// to the assembler, since asking for more made no chain faster.
static Code greatest_needs(const Code *const *codes, int count)
{
    Code chain = {0};
    for (int i = 0; i < count; i++) {
        const Code *code = codes[i];
        chain.group_size = (int)max_of(chain.group_size, code->group_size);
        chain.waiting_groups = (int)max_of(chain.waiting_groups, code->waiting_groups);
        chain.link.local_bytes = max_of(chain.link.local_bytes, code->link.local_bytes);
        chain.link.local_alignment =
            (int)max_of(chain.link.local_alignment, code->link.local_alignment);
        chain.link.hidden_sums = (int)max_of(chain.link.hidden_sums, code->link.hidden_sums);
        chain.link.streams |= code->link.streams;
        chain.link.typical_groups = max_of(chain.link.typical_groups, code->link.typical_groups);
    }
    return chain;
}

// A link may use fewer work-items than the chain has. NVIDIA's barriers do not wait for whole warps
// that have returned. OpenCL's do, so the twin leaves none idle.
static bool can_leave_items_idle(const Target *target, const Code *link, int chain_size)
{
    if (!target->has.emulation) return link->group_size % target->family->subgroup_size == 0;
    return link->group_size == chain_size;
}

// All links get the largest one's share of a compute unit.
bool ticket_chain_pays(const Target *target, const Code *const *codes, int count)
{
    Code chain = greatest_needs(codes, count);
    size_t arguments = 0;
    for (int i = 0; i < count; i++) {
        if (codes[i]->link.has_spare_groups ||
            !can_leave_items_idle(target, codes[i], chain.group_size))
            return false;
        arguments += codes[i]->arguments.count;
    }
    int64_t resident = resident_groups(target, &chain, USUAL_REGISTERS);
    // The next link should be waiting in place, and no link should need many waves.
    return count <= MAX_GPU_LINKS && arguments <= MAX_ARGUMENTS && resident >= 2 &&
           2 * chain.link.typical_groups <= 3 * resident * target->compute_units;
}

// A link, and which of a round's work-groups are its own: from `first` on, and before `end`.
typedef struct {
    const Links *links;
    int index;
    const Code *code; // in the first round
    const char *first, *end;
} TicketRange;

typedef enum { PART_ARGUMENT, PART_OFFSET, PART_CONSTANT_BYTES } ArgumentPart;

static Argument part_of(const Link *link, size_t index, ArgumentPart part)
{
    Argument argument = link->code->arguments.items[index];
    LinkBuffer place = link->buffers[index];
    if (part == PART_OFFSET) return (Argument){ARGUMENT_LONG, .value = place.offset};
    if (part == PART_CONSTANT_BYTES)
        return (Argument){ARGUMENT_INT, .value = size_fixed(place.constant_bytes)};
    if (argument.kind != ARGUMENT_BUFFER && argument.kind != ARGUMENT_WORKSPACE) return argument;
    return (Argument){ARGUMENT_BUFFER, place.buffer, .written = argument.written};
}

static const char *value_of(Chain *chain, const char *name, Argument argument)
{
    if (argument.kind != ARGUMENT_BUFFER) return name;
    return arena_format(chain->arena, "(%s + %s_offset)", name, name);
}

// Its value in the work-group's round; a buffer's is its address. What differs between rounds is
// taken for as many as there can be, so that one source serves any number.
static const char *take_part(Chain *chain, const TicketRange *span, size_t index, ArgumentPart part)
{
    const Links *links = span->links;
    Argument each[MAX_ROUNDS];
    bool differs = false;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        each[round] =
            part_of(&links->at[min_of(round, links->rounds - 1)][span->index], index, part);
        differs |= each[round].buffer != each->buffer || !size_is(each[round].value, each->value);
    }
    if (!differs) return value_of(chain, chain_take(chain, *each), *each);
    Text text = {.arena = chain->arena};
    for (int round = 0; round < MAX_ROUNDS; round++)
        text_print(&text, "%s%s", round ? ", " : "IN_ROUND(",
                   value_of(chain, chain_add(chain, each[round]), each[round]));
    text_add(&text, ")");
    return text_string(&text);
}

// The link's work-groups, of which this one is `group`, share out the fetching of its constants.
// One that streams starts on its weights itself, which leaves the likes of a norm's scales.
static void prefetch_weights(Chain *chain, const TicketRange *span, const char *group, int items)
{
    const LinkBuffer *places = span->links->at[0][span->index].buffers;
    int64_t most = span->code->link.streams ? MAX_SCALES_BYTES : MAX_PREFETCH_BYTES;
    for (size_t i = 0; i < span->code->arguments.count; i++) {
        if (!places[i].constant_bytes || places[i].constant_bytes > most) continue;
        const char *start = take_part(chain, span, i, PART_ARGUMENT);
        text_print(&chain->body, "        prefetch_share(%s, %s, %s - %s, %s - %s, %d);\n", start,
                   take_part(chain, span, i, PART_CONSTANT_BYTES), group, span->first, span->end,
                   span->first, items);
    }
}

// The most work-groups that start at once.
static int64_t first_wave(const Chain *chain)
{
    // The family's figure is half the driver's own bytes, and half an allowance for alignment.
    int64_t reserved = chain->target->family->reserved_local_bytes / 2;
    const Code *code = &chain->code;
    return chain->target->compute_units *
           min_of(chain->target->local_bytes / (code->link.local_bytes + reserved),
                  chain->target->family->items / code->group_size);
}

// Declares `group`, from a ticket. The hardware spreads consecutive ids evenly over the compute
// units, and a link is slow if its work-groups crowd onto a few. So tickets should roughly follow
// the ids: in the first wave, a work-group whose id lies in a later link briefly waits for the
// earlier links' tickets to be drawn. Only speed depends on that.
static void draw_ticket(Chain *chain, const TicketRange *spans, int count, const char *total)
{
    Text *body = &chain->body;
    text_print(body, "    int id = get_group_id(0), seen = 0;\n    if (id < %s) {\n", spans->end);
    bool has_rounds = spans->links->rounds > 1;
    if (!has_rounds) prefetch_weights(chain, spans, "id", chain->code.group_size);
    text_print(body, "    } else if (id < %" PRId64 ") {\n        await_tickets(tickets, ",
               first_wave(chain));
    for (int i = 1; i < count - 1; i++)
        text_print(body, "id < %s ? %s : ", spans[i].end, spans[i].first);
    text_print(body, "%s);\n    }\n    local int ticket;\n", spans[count - 1].first);
    text_print(body, "    int group = take_ticket(tickets, %s, &ticket, id >= %s, done, &seen);\n",
               total, spans->end);
    const char *each = spans[count - 1].end;
    if (has_rounds)
        text_print(
            body,
            "    int round = IN_ROUNDS_OF(group, %s), before = round * %s;\n    group -= before;\n",
            each, each);
}

static const char *call_arguments(Chain *chain, const TicketRange *span)
{
    const Link *link = &span->links->at[0][span->index];
    Text call = {.arena = chain->arena};
    for (size_t i = 0; i < link->code->arguments.count; i++) {
        const char *value = take_part(chain, span, i, PART_ARGUMENT);
        bool is_constant = true; // and so has no offset beside its own
        for (int round = 0; round < span->links->rounds; round++)
            is_constant &= span->links->at[round][span->index].buffers[i].constant_bytes > 0;
        if (part_of(link, i, PART_ARGUMENT).kind != ARGUMENT_BUFFER)
            text_print(&call, "%s, ", value);
        else
            text_print(&call, "(global void *)%s, %s, ", value,
                       is_constant ? "0" : take_part(chain, span, i, PART_OFFSET));
    }
    return text_string(&call);
}

// The arguments of await_links: the work-groups before the link before this one, and before this.
static const char *awaited_counts(Chain *chain, const TicketRange *spans, int count, int index)
{
    const char *earlier = index ? spans[index - 1].first : "0", *needed = spans[index].first;
    if (spans->links->rounds == 1)
        return arena_format(chain->arena, "done, seen, %s, %s", earlier, needed);
    if (!index)
        earlier =
            arena_format(chain->arena, "%s - %s", spans[count - 1].first, spans[count - 1].end);
    return arena_format(chain->arena, "done, seen, before + %s, before + %s", earlier, needed);
}

// The twin counts a work-group done after all the branches, since PoCL 3.1 loses what follows a
// barrier at the end of one. NVIDIA's form is faster with a count in each.
static void write_links(Chain *chain, const TicketRange *spans, int count, const char *total)
{
    Text *body = &chain->body;
    bool is_twin = chain->target->has.emulation;
    bool streams = chain->code.link.streams;
    for (int i = 0; i < count; i++) {
        const TicketRange *span = &spans[i];
        int size = span->code->group_size;
        text_print(body, "%sif (group < %s) {\n", i ? " else " : "    ", span->end);
        if (size < chain->code.group_size)
            text_print(body, "        if (get_local_id(0) >= %d) return;\n", size);
        const char *wait = awaited_counts(chain, spans, count, i);
        bool awaits = span->code->link.awaits, follows = i || span->links->rounds > 1;
        if (follows) prefetch_weights(chain, span, "group", size);
        if (follows && !awaits)
            text_print(body, "        await_links(%s, %d, %d);\n", wait, size, streams);
        text_print(body, "        link_%s(%spool, group - %s%s%s);\n", span->code->name,
                   call_arguments(chain, span), span->first, awaits ? ", " : "",
                   awaits ? wait : "");
        if (is_twin)
            text_add(body, "        END_LINK();\n");
        else
            text_print(body, "        count_done(done, %s, %d);\n", total, size);
        text_add(body, "    }");
    }
    if (is_twin) text_print(body, "\n    count_done(done, %s);", total);
}

// A link that fetches while it waits needs a place beside the one that runs. With large
// work-groups, the assembler may leave it none unless it is told.
static void make_room_for_two(Chain *chain)
{
    const GpuFamily *family = chain->target->family;
    LinkCode *link = &chain->code.link;
    int registers = family->registers / (2 * chain->code.group_size);
    if (registers >= family->item_registers) return;
    link->registers = registers;
    link->typical_groups = 2 * (int64_t)chain->target->compute_units;
}

// A link that needs many registers, as attention by wgmma does, says how many. Unless the assembler
// is held to that, it may take one more, which costs the chain a third of its work-groups.
static void keep_to_registers(Chain *chain, const Code *const *codes, int count)
{
    LinkCode *link = &chain->code.link;
    for (int i = 0; i < count; i++) {
        if (codes[i]->link.registers <= max_of(USUAL_REGISTERS, link->registers)) continue;
        link->registers = codes[i]->link.registers;
        link->keeps_to_registers = true;
    }
}

void write_ticket_chain(Chain *chain, const Links *links)
{
    int count = links->count;
    INVARIANT(chain->arena, count > 1 && count <= MAX_GPU_LINKS);
    const Code *codes[MAX_GPU_LINKS] = {0};
    for (int i = 0; i < count; i++) codes[i] = links->at[0][i].code;
    Code *code = &chain->code;
    *code = greatest_needs(codes, count);
    code->libraries = LIBRARY_CHAIN;
    if (code->link.streams)
        make_room_for_two(chain);
    else
        keep_to_registers(chain, codes, count);
    code->link.local_bytes = max_of(code->link.local_bytes, 1); // Each link takes the pool.
    code->link.local_alignment = (int)max_of(code->link.local_alignment, 1);
    text_add(&chain->body, kernel_opening(chain->arena, chain->target, code));
    for (int i = 0; i < count; i++)
        code->counter_count =
            size_maximum(chain->symbols, code->counter_count, codes[i]->counter_count);
    const char *counters = chain_take(chain, (Argument){ARGUMENT_COUNTERS});
    text_print(&chain->body, "    global int *done = %s + %s, *tickets = done + %d;\n", counters,
               chain_take_int(chain, code->counter_count), COUNTERS_IN_LINE);
    code->counter_count = size_offset(chain->symbols, code->counter_count, COUNTERS_IN_LINE + 1);

    TicketRange spans[MAX_GPU_LINKS] = {0};
    for (int i = 0; i < count; i++) {
        code->groups = size_add(chain->symbols, code->groups, codes[i]->groups);
        spans[i] = (TicketRange){links, i, codes[i], i ? spans[i - 1].end : "0",
                                 chain_take_int(chain, code->groups)};
    }
    code->groups = size_scale(chain->symbols, code->groups, links->rounds);
    const char *total = chain_take_int(chain, code->groups);
    draw_ticket(chain, spans, count, total);
    write_links(chain, spans, count, total);
}
