#include "opencl/runtime/signals.h"

#include "base/numbers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>

// PoCL aborts if it cannot wait for its linker, so while any thread may compile, children stay
// waitable even if the host has asked the system to discard them.
static struct {
    pthread_mutex_t lock;
    size_t users;
    bool is_changed;
    struct sigaction hosts, ours;
} children = {PTHREAD_MUTEX_INITIALIZER};

static void read_handlers(SignalHandlers *out_handlers)
{
    *out_handlers = (SignalHandlers){0};
    for (int i = 1; i < STANDARD_SIGNALS; i++) sigaction(i, NULL, &out_handlers->actions[i]);
}

void signals_save(SignalHandlers *out_handlers)
{
    pthread_mutex_lock(&children.lock);
    children.users++;
    read_handlers(out_handlers);
    struct sigaction action = out_handlers->actions[SIGCHLD];
    if (action.sa_handler == SIG_IGN || action.sa_flags & SA_NOCLDWAIT) {
        if (action.sa_handler == SIG_IGN) action.sa_handler = SIG_DFL;
        action.sa_flags &= ~SA_NOCLDWAIT;
        children.is_changed = !sigaction(SIGCHLD, &action, &children.hosts);
        sigaction(SIGCHLD, NULL, &children.ours);
    }
    pthread_mutex_unlock(&children.lock);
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
    pthread_mutex_lock(&children.lock);
    read_handlers(&now);
    if (!--children.users && children.is_changed) {
        children.is_changed = false;
        const struct sigaction *action = &now.actions[SIGCHLD], *ours = &children.ours;
        if (action->sa_handler == ours->sa_handler && action->sa_flags == ours->sa_flags) {
            sigaction(SIGCHLD, &children.hosts, NULL);
            while (waitpid(-1, NULL, WNOHANG) > 0) continue; // the host's, that ended meanwhile
        }
    }
    pthread_mutex_unlock(&children.lock);
    const void *llvm = find_llvm(saved, &now);
    for (int i = 1; i < STANDARD_SIGNALS; i++) {
        Dl_info owner = new_owner(saved, &now, i);
        if (owner.dli_fbase && (owner.dli_fbase == llvm || strstr(owner.dli_fname, "libpocl")))
            sigaction(i, &saved->actions[i], NULL);
    }
}
