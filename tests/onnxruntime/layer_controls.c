// The fault layer's state as plain functions, which Python can call without knowing its layout.
#include "tests/faults/layer/layer.h"

#include <stdio.h>

long live_objects(void);
size_t live_bytes(void);
const char *first_violation(void);
void take_trace(char *out_trace, size_t room);
void fail_call(long number);
bool has_failed(void);
void pass_as_gpu(const char *name);

long live_objects(void) { return layer.references; }
size_t live_bytes(void) { return layer.bytes; }
const char *first_violation(void) { return layer.violation; }

void take_trace(char *out_trace, size_t room)
{
    snprintf(out_trace, room, "%s", layer.trace);
    layer.trace[0] = '\0';
}

// Counting from the next one; 0 fails none.
void fail_call(long number)
{
    layer.calls = 0;
    layer.failed_call = NULL;
    layer.faults = (Faults){.at = number, .code = CL_OUT_OF_RESOURCES};
}

bool has_failed(void) { return layer.failed_call; }

// The name is borrowed for good.
void pass_as_gpu(const char *name) { layer.disguise.gpu = name; }
