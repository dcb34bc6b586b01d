#include "opencl/codegen/chain/draft.h"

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

const char *chain_take_int(Chain *chain, Size value)
{
    return chain_take(chain, (Argument){ARGUMENT_INT, .value = value});
}
