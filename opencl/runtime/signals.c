#include "opencl/runtime/signals.h"

#include "base/numbers.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

void signals_save(SignalHandlers *out_handlers)
{
    *out_handlers = (SignalHandlers){0};
    for (int i = 1; i < STANDARD_SIGNALS; i++) sigaction(i, NULL, &out_handlers->actions[i]);
}

// The library that holds a signal's new handler. It is zeroed if there is no new one.
static Dl_info new_owner(const SignalHandlers *saved, const SignalHandlers *now, int number)
{
    sighandler_t handler = now->actions[number].sa_handler;
    Dl_info library;
    bool is_new = handler != saved->actions[number].sa_handler;
    return is_new && dladdr((void *)handler, &library) ? library : (Dl_info){0};
}

// Drivers link LLVM in under any name, so it is known by its habit: it treats even these signals
// as crashes, with a handler that runs once, on the alternate stack. NULL if it has not been here.
static const void *find_llvm(const SignalHandlers *saved, const SignalHandlers *now)
{
    static const int witnesses[] = {SIGHUP, SIGXCPU};
    const unsigned habit = SA_RESETHAND | SA_NODEFER | SA_ONSTACK;
    for (size_t i = 0; i < COUNT_OF(witnesses); i++) {
        const void *base = new_owner(saved, now, witnesses[i]).dli_fbase;
        if (base && ((unsigned)now->actions[witnesses[i]].sa_flags & habit) == habit) return base;
    }
    return NULL;
}

void signals_restore(const SignalHandlers *saved)
{
    SignalHandlers now;
    signals_save(&now);
    const void *llvm = find_llvm(saved, &now);
    for (int i = 1; i < STANDARD_SIGNALS; i++) {
        Dl_info owner = new_owner(saved, &now, i);
        if (owner.dli_fbase && (owner.dli_fbase == llvm || strstr(owner.dli_fname, "libpocl")))
            sigaction(i, &saved->actions[i], NULL);
    }
}
