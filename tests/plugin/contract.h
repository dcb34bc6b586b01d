// The suite of the ABI's contract. Its tests share one process and one backend.
#ifndef CLFUSE_TESTS_PLUGIN_CONTRACT_H
#define CLFUSE_TESTS_PLUGIN_CONTRACT_H

#include "tests/plugin/expect.h"
#include "tests/plugin/rig.h"

#include <stdio.h>

extern const clf_backend_api *api;
extern Rig shared; // with the default options

#define SKIP_UNDER_OCLGRIND(reason)                                      \
    do {                                                                 \
        if (!strstr(shared.log, "Oclgrind")) break;                      \
        printf("skipped %s under Oclgrind: %s\n", tcase_name(), reason); \
        return;                                                          \
    } while (0)

TCase *option_tests(void);
TCase *partition_tests(void);
TCase *handle_tests(void);
TCase *interop_tests(void);
TCase *run_tests(void);

#endif
