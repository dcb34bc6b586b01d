// Makes the launches of a run from its kernels, joining short neighbours into chains. Links still
// run one after another, so the plan of memory holds.
#include "plugin/passes/passes.h"

#include "base/numbers.h"
#include "opencl/codegen/chain.h"

#include <string.h>

// `bases` holds, for each scratch block, 1 + the buffer that the chain takes for all of it.
static LinkBuffer locate(Symbols *symbols, const Plan *plan, uint32_t *bases, uint32_t index)
{
    const PlanBuffer *buffer = &plan->buffers.items[index];
    if (buffer->kind == BUFFER_CONSTANT || buffer->kind == BUFFER_PREPARED)
        return (LinkBuffer){index, .constant_bytes = buffer->bytes.value};
    if (buffer->kind != BUFFER_SCRATCH) return (LinkBuffer){index};
    if (!bases[buffer->position]) bases[buffer->position] = 1 + index;
    uint32_t base = bases[buffer->position] - 1;
    return (LinkBuffer){base,
                        size_subtract(symbols, buffer->offset, plan->buffers.items[base].offset)};
}

static Launch join(Table *texts, Symbols *symbols, const Target *target, const Plan *plan,
                   const Launch *kernels, int count, int rounds)
{
    Arena *arena = texts->arena;
    Links links = {.count = count, .rounds = rounds};
    uint32_t *bases = ARENA_NEW(arena, uint32_t, plan->scratch_blocks.count);
    for (int i = 0; i < count * rounds; i++) {
        const Launch *kernel = &kernels[i];
        LinkBuffer *buffers = ARENA_NEW(arena, LinkBuffer, kernel->code.arguments.count);
        for (size_t j = 0; j < kernel->code.arguments.count; j++) {
            const Argument *argument = &kernel->code.arguments.items[j];
            if (argument->kind == ARGUMENT_BUFFER)
                buffers[j] = locate(symbols, plan, bases, argument->buffer);
            if (argument->kind == ARGUMENT_WORKSPACE)
                buffers[j] = locate(symbols, plan, bases, kernel->workspace);
        }
        links.at[i / count][i % count] = (Link){&kernel->code, buffers};
    }
    return (Launch){chain_code(texts, symbols, target, &links)};
}

// Whether a block would be done before the host could launch the next. On a GPU, the other links
// of a chain are light beside its products.
static bool is_too_short(const Target *target, const Launch *kernels, size_t length)
{
    enum { ENOUGH_ON_CPU = 32, ENOUGH_ON_GPU = 5 };
    const double enough_products = 1e8;
    if (target_is_cpu(target)) return length < ENOUGH_ON_CPU;
    double products = 0;
    for (size_t i = 0; i < length; i++)
        if (kernels[i].is_contraction) products += problem_products(&kernels[i].problem);
    return length < ENOUGH_ON_GPU && products < enough_products;
}

// After how many kernels the same ones come again, or 0. Short blocks are taken several at a time,
// and compiled again if they repeat only a few times.
static int period(const Target *target, const Launch *kernels, size_t available)
{
    size_t longest = target_is_cpu(target) ? MAX_LINKS : MAX_GPU_LINKS;
    for (size_t length = 2; length <= longest && 2 * length <= available; length++) {
        if (is_too_short(target, kernels, length)) continue;
        size_t same = 0;
        while (same < length &&
               strcmp(kernels[same].code.name, kernels[length + same].code.name) == 0)
            same++;
        if (same == length) return (int)length;
    }
    return 0;
}

// The driver compiles each link of each distinct chain, so a block that repeats is a chain of its
// own. `block` is the length of the chain before, if that repeats here.
static int chain_length(Symbols *symbols, const Target *target, const Launch *kernels,
                        size_t available, int block)
{
    int longest = block ? block : period(target, kernels, available), count = 1;
    const Code *codes[MAX_LINKS] = {&kernels[0].code};
    for (; target->chaining && count < (longest ? longest : MAX_LINKS) && (size_t)count < available;
         count++) {
        codes[count] = &kernels[count].code;
        if (kernels->is_long || kernels[count].is_long ||
            !chain_pays(symbols, target, codes, count + 1))
            break;
        if (!longest && period(target, kernels + count, available - (size_t)count)) break;
    }
    return count;
}

static bool is_repetition(const Launch *kernels, const Launch *later, int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(kernels[i].code.name, later[i].code.name) != 0 ||
            !size_is(kernels[i].code.groups, later[i].code.groups) ||
            !size_is(kernels[i].code.counter_count, later[i].code.counter_count))
            return false;
    return true;
}

// How many repetitions of a block of `count` kernels share one launch. That pays where links load
// their weights early, which they cannot across launches.
//
// A launch takes the host longer for each round, and the device must not run dry meanwhile. So the
// first chain has one round, and each later one about twice the rounds of the one `before` it.
static int round_count(const Launch *kernels, size_t available, int count, int before)
{
    bool loads_early = false;
    for (int i = 0; i < count; i++) loads_early |= kernels[i].code.link.streams;
    if (count == 1 || !loads_early || !before) return 1;
    int repeats = 1;
    while (repeats < MAX_ROUNDS + 2 && (size_t)(repeats + 1) * (size_t)count <= available &&
           is_repetition(kernels, kernels + (ptrdiff_t)repeats * count, count))
        repeats++;
    int rounds = (int)min_of(repeats, min_of(2L * before, MAX_ROUNDS));
    if (repeats - rounds != 1) return rounds;
    // A chain of one round has another source, so none is left over for the driver to compile.
    return rounds < MAX_ROUNDS ? rounds + 1 : rounds - 1;
}

void chain_kernels(Symbols *symbols, const Target *target, Plan *plan)
{
    Arena *arena = symbols->arena;
    Table texts = {.arena = arena};
    int block = 0, before = 0;
    for (size_t first = 0; first < plan->kernels.count;) {
        const Launch *kernels = &plan->kernels.items[first];
        size_t available = plan->kernels.count - first;
        int count = chain_length(symbols, target, kernels, available, block);
        int rounds = round_count(kernels, available, count, before);
        Launch launch =
            count > 1 ? join(&texts, symbols, target, plan, kernels, count, rounds) : *kernels;
        if (rounds > 1 && code_argument_bytes(&launch.code) > target->max_argument_bytes)
            launch = join(&texts, symbols, target, plan, kernels, count, rounds = 1);
        if (count > 1) before = rounds;
        size_t last = (size_t)(rounds - 1) * (size_t)count; // where the last round starts
        block = period(target, kernels + last, available - last) == count ? count : 0;
        ARRAY_PUSH(arena, &plan->launches, launch);
        plan->counter_count = size_maximum(symbols, plan->counter_count, launch.code.counter_count);
        first += last + (size_t)count;
    }
}
