#include "opencl/codegen/chain.h"

#include "base/hash.h"
#include "opencl/codegen/chain/draft.h"

#include <inttypes.h>
#include <string.h>

bool chain_pays(Symbols *symbols, const Target *target, const Code *const *codes, int count)
{
    if (target_is_cpu(target)) return team_chain_fits(symbols, target, codes, count);
    return target_can_wait(target) && ticket_chain_pays(target, codes, count);
}

static const char *whole_text(Chain *chain, const Links *links, const char *rest)
{
    Text text = {.arena = chain->arena};
    for (const Link *link = links->at[0]; link < links->at[0] + links->count; link++)
        text_append(&text, link->code->link.text, link->code->link.length);
    text_print(&text, "kernel __attribute__((reqd_work_group_size(%d, 1, 1)))\nvoid %s%s",
               chain->code.group_size, chain->code.name, rest);
    return text_string(&text);
}

Code chain_code(Table *texts, Symbols *symbols, const Target *target, const Links *links)
{
    Arena *arena = texts->arena;
    Chain chain = {arena, symbols, target, {.group_size = 1}, {.arena = arena}, {.arena = arena}};
    if (target_is_cpu(target))
        write_team_chain(&chain, links->at[0], links->count);
    else
        write_ticket_chain(&chain, links);

    Code *code = &chain.code;
    for (int i = 0; i < links->count; i++) code->libraries |= links->at[0][i].code->libraries;
    code->own_library = links->at[0][0].code->own_library;
    const char *rest = arena_format(arena, "(%s)\n{\n%s\n}\n", text_string(&chain.parameters),
                                    text_string(&chain.body));
    code->name = arena_format(arena, "chain_%016" PRIx64, hash_string(rest, 0));
    code->text = table_get(texts, code->name, strlen(code->name));
    if (code->text) return *code;
    code->text = whole_text(&chain, links, rest);
    table_put(texts, code->name, strlen(code->name), code->text);
    return *code;
}
