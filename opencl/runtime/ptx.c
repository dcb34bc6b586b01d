#include "opencl/runtime/ptx.h"

#include "base/text.h"

#include <string.h>

// Each step copies what lies before its edits, and returns the rest.

static const char *retarget(Text *edited, const char *ptx)
{
    static const char target[] = ".target sm_90";
    const char *at = strstr(ptx, target);
    if (!at || !strstr(ptx, "//@wgmma")) return ptx;
    at += strlen(target);
    text_append(edited, ptx, (size_t)(at - ptx));
    text_add(edited, "a");
    return at + (*at == 'a');
}

// Only a function's body opens at the start of a line.
static const char *lift_directives(Text *edited, const char *ptx)
{
    static const char marker[] = "//^";
    for (const char *directive; (directive = strstr(ptx, marker));) {
        const char *body = directive;
        while (body > ptx && strncmp(body, "\n{", 2) != 0) body--;
        directive += strlen(marker);
        text_append(edited, ptx, (size_t)(body - ptx));
        text_print(edited, "\n%.*s", (int)strcspn(directive, "\n"), directive);
        text_append(edited, body, (size_t)(directive - body));
        ptx = directive;
    }
    return ptx;
}

static void blank_out(char *ptx, const char *marker)
{
    for (char *at = ptx; (at = strstr(at, marker));) memset(at, ' ', strlen(marker));
}

// Whether the directive names this version or a later one.
static bool is_at_least(const char *ptx, const char *directive, const char *version)
{
    const char *at = strstr(ptx, directive);
    return at && strverscmp(at + strlen(directive), version) >= 0;
}

const char *ptx_edit(Arena *arena, const char *ptx)
{
    Text edited = {.arena = arena};
    text_add(&edited, lift_directives(&edited, retarget(&edited, ptx)));
    if (!text_string(&edited)) return NULL;
    blank_out(edited.data, "//@");
    if (is_at_least(ptx, ".version ", "8.6") && is_at_least(ptx, ".target sm_", "90"))
        blank_out(edited.data, "/*8.6");
    return edited.data;
}
