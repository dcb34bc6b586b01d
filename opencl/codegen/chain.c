#include "base/hash.h"
#include "opencl/codegen/chain_forms.h"

#include <inttypes.h>
#include <string.h>

bool chain_pays(const Target *target, const Code *const *codes, int count)
{
    if (target_is_cpu(target)) return team_chain_fits(target, codes, count);
    // The twin needs a CPU's threads, which see each other's stores.
    bool has_twin = target_has_tensor_cores(target) && target->threads_can_yield;
    return (target_has_ptx(target) || has_twin) && ticket_chain_pays(target, codes, count);
}

const char *chain_take(Chain *chain, Argument argument)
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

const char *chain_take_int(Chain *chain, int64_t value)
{
    return chain_take(chain, (Argument){ARGUMENT_INT, .value = value});
}

static const char *whole_text(Chain *chain, const Link *links, int count, const char *rest)
{
    Text text = {.arena = chain->arena};
    for (int i = 0; i < count; i++)
        text_append(&text, links[i].code->link.text, links[i].code->link.length);
    text_print(&text, "kernel __attribute__((reqd_work_group_size(%zu, 1, 1)))\nvoid %s%s",
               chain->code.local_size[0], chain->code.name, rest);
    return text_string(&text);
}

Code chain_code(Table *texts, const Target *target, const Link *links, int count)
{
    Arena *arena = texts->arena;
    Chain chain = {arena,
                   target,
                   {.global_size = {1, 1, 1}, .local_size = {1, 1, 1}},
                   {.arena = arena},
                   {.arena = arena}};
    (target_is_cpu(target) ? write_team_chain : write_ticket_chain)(&chain, links, count);

    Code *code = &chain.code;
    for (int i = 0; i < count; i++) code->libraries |= links[i].code->libraries;
    const char *rest = arena_format(arena, "(%s)\n{\n%s\n}\n", text_string(&chain.parameters),
                                    text_string(&chain.body));
    code->name = arena_format(arena, "chain_%016" PRIx64, hash_string(rest, 0));
    code->text = table_get(texts, code->name, strlen(code->name));
    if (code->text) return *code;
    code->text = whole_text(&chain, links, count, rest);
    table_put(texts, code->name, strlen(code->name), code->text);
    return *code;
}
