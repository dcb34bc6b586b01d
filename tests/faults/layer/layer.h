// An OpenCL layer, which the ICD loader puts between the plugin and any driver. It fails calls,
// counts objects, passes the device off as another, and objects to what the specification forbids
// but CPU drivers allow. Tests link it too, and steer it through `layer`. For a program that
// does not, the variable FAULT_LAYER may say "gpu", "small-gpu", "broken-compiler" or
// "lost-device".
#ifndef CLFUSE_TESTS_FAULTS_LAYER_LAYER_H
#define CLFUSE_TESTS_FAULTS_LAYER_LAYER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <stdbool.h>

// Zero leaves a thing as the driver has it.
typedef struct Disguise {
    // Devices with this in their names are GPUs, and others CPUs. All claim real local memory,
    // unless the platform's name is "rusticl".
    const char *gpu;
    const char *name, *driver_version, *platform_name;
    size_t group_size, kernel_group_size, argument_bytes;
    cl_ulong local_bytes, allocation_bytes, memory_bytes;
    cl_uint nvidia_architecture; // such a driver adds 4 bytes to each kernel's local memory
    cl_uint vendor_id, compute_units, megahertz;
    cl_uint intel_subslice_units; // as cl_intel_device_attribute_query gives them
    const char *version, *language_version, *profile, *extensions;
    cl_device_fp_config floats;
    cl_device_info denied;         // a query to which the answer is CL_FALSE
    const struct Disguise *second; // what PoCL's device "basic" says of itself instead
    // The plugin's probes are swapped for portable twins, if this is set. Those that want more
    // local memory than this give a wrong answer.
    int probe_local_bytes;
} Disguise;

typedef struct {
    long at;                   // the call that fails, counting from 1; releases never do
    cl_int code;               // with which it fails
    bool persists;             // so do all later calls
    int builds;                // so many builds meet a compile error
    int idle_builds;           // so many give kernels that do nothing, until the next build
    bool skips;                // launches do nothing, and only their events say so
    bool overruns;             // kernels are given offsets that are 4 bytes too large
    const char *takes_signals; // the call at which the driver replaces signal handlers, once
} Faults;

typedef struct {
    Disguise disguise;
    Faults faults;

    long calls;
    const char *failed_call;
    char trace[8192]; // the names of the calls, while there is room
    long references;  // to objects of any kind
    size_t bytes, peak_bytes;
    char violation[256]; // the first
    char ptx[256];       // the last that was loaded as a binary
} Layer;

extern Layer layer;
extern const char *const failable_calls[]; // NULL ends them

// It offers less than the specification guarantees.
extern const Disguise small_gpu;

#endif
