// Takes the process's signal handlers as a driver's LLVM does, at a moment of the test's choice.
#include "tests/faults/layer/internal.h"

#include <signal.h>
#include <string.h>

static void on_crash(int number) { (void)number; }

void take_signals_at(const char *call)
{
    static const int crashes[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR2, SIGFPE, SIGSEGV, SIGXCPU};
    if (!layer.faults.takes_signals || strcmp(call, layer.faults.takes_signals) != 0) return;
    layer.faults.takes_signals = NULL;
    struct sigaction action = {.sa_handler = on_crash,
                               .sa_flags = (int)(SA_NODEFER | SA_RESETHAND | SA_ONSTACK)};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigaction(crashes[i], &action, NULL);
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, NULL);
}
