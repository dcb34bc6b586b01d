/* Optional tables, which a host fetches by name through get_extension. A table may grow, like
 * any struct with a size; one that must change in another way takes a new name. */
#ifndef CLFUSE_EXTENSIONS_H
#define CLFUSE_EXTENSIONS_H

#include <clfuse/backend.h>

CLF_BEGIN_DECLARATIONS

#define CLF_EXTENSION_DEVICES "clfuse.devices"

enum { CLF_DEVICE_CPU = 0, CLF_DEVICE_GPU = 1, CLF_DEVICE_OTHER = 2 };

typedef struct clf_device_info {
    uint32_t size;
    uint32_t index; /* as the option `device` takes it */
    uint32_t kind;
    uint32_t vendor_id;
    const char *name;
    const char *vendor;
    const char *platform;
    const char *driver_version;
    uint64_t memory_bytes;
} clf_device_info;

/* Any thread. */
typedef struct clf_devices_extension {
    uint32_t size;
    /* Visits each device, the best first; an info lasts for its visit. CLF_NO_DEVICE says why there
     * is none. */
    clf_status (*list)(void (*visit)(void *user, const clf_device_info *device), void *user,
                       clf_error *error);
    /* The device that a backend opened. The info lasts as long as the backend. */
    const clf_device_info *(*of_backend)(const clf_backend *backend);
} clf_devices_extension;

#define CLF_EXTENSION_PLAN "clfuse.plan"

/* One kernel of a run. A launch may hold several, which still run one after another. */
typedef struct clf_kernel_report {
    uint32_t size;
    uint32_t layer_count;
    const uint32_t *layers; /* graph indices; a view may stand in several kernels, or in none */
    const char *name;       /* kernels of equal code share it */
    const char *schedule;
    const char *boundary; /* why the layers that read its results were not fused in, or "" */
    const char *source;   /* a whole OpenCL C program */
    uint64_t operations;  /* floating-point; a multiply-add counts as two */
    uint64_t bytes;       /* each tensor read or written, counted once */
} clf_kernel_report;

typedef struct clf_workload_report {
    uint32_t size;
    uint32_t kernel_count;
    const clf_kernel_report *const *kernels;
    uint64_t scratch_bytes;   /* of each execution */
    uint64_t peak_live_bytes; /* the largest set of scratch tensors alive at once */
    uint64_t weight_bytes;
    uint32_t programs_built; /* from source, when it was prepared */
    uint32_t launch_count;   /* 0 means one for each kernel */
} clf_workload_report;

typedef struct clf_plan_extension {
    uint32_t size;
    /* Works on a workload that is not prepared, too. The report lasts until the workload is next
     * prepared or destroyed. One thread for each workload. */
    clf_status (*describe)(clf_workload *workload, const clf_workload_report **out_report,
                           clf_error *error);
} clf_plan_extension;

#define CLF_EXTENSION_WARMING "clfuse.warming"

/* Since 1.1. */
typedef struct clf_warming_extension {
    uint32_t size;
    /* Has the driver do now what it would leave to a prepared workload's first run, such as making
     * machine code. It computes nothing, and needs no tensors. Any thread. */
    clf_status (*warm)(const clf_workload *workload, clf_error *error);
} clf_warming_extension;

#define CLF_EXTENSION_PROFILING "clfuse.profiling"

typedef struct clf_kernel_time {
    uint64_t start_ns; /* on the device's clock, from the first kernel's start */
    uint64_t duration_ns;
} clf_kernel_time;

typedef struct clf_profiling_extension {
    uint32_t size;
    /* Runs a bound execution once and waits. `times` has an entry for each kernel of the workload's
     * report. Each is launched alone, for which a program may be built. CLF_UNSUPPORTED if the
     * driver has no timer. The execution's thread. */
    clf_status (*profile)(clf_execution *execution, clf_kernel_time *times, uint32_t time_count,
                          clf_error *error);
} clf_profiling_extension;

#define CLF_EXTENSION_TUNING "clfuse.tuning"

/* The caller sets `size`. */
typedef struct clf_tuning_summary {
    uint32_t size;
    uint32_t problem_count; /* distinct kernels that have a choice of configurations */
    uint32_t round_count;
    uint32_t tried_count;    /* configurations, in this call */
    uint32_t rejected_count; /* those of them that failed, or gave other results */
    uint32_t is_complete;    /* 1 if none is left to try */
    const char *file;        /* that holds the results; it lasts as long as the backend */
} clf_tuning_summary;

/* A backend that has this takes the option tuning_file, with a path or "off". */
typedef struct clf_tuning_extension {
    uint32_t size;
    /* Searches for faster kernels by running variants of a bound execution on its handles, whose
     * inputs must hold typical data. It does one round at least, and starts none after `seconds`.
     * Results are stored as they come, and serve workloads that are made later; this one does not
     * change. After success the outputs are those of one finished run. The execution's thread. */
    clf_status (*tune)(clf_execution *execution, double seconds, clf_tuning_summary *out_summary,
                       clf_error *error);
} clf_tuning_extension;

#define CLF_EXTENSION_OPENCL "clfuse.opencl"

/* Shares the caller's OpenCL objects, which are retained while in use. They pass as void pointers,
 * so that a host needs no OpenCL header. Any thread. */
typedef struct clf_opencl_extension {
    uint32_t size;
    /* As create_backend, on a cl_context and one of its cl_device_ids. */
    clf_status (*create_backend)(const clf_backend_config *config, void *context, void *device,
                                 clf_backend **out_backend, clf_error *error);
    /* As create_queue, on an in-order cl_command_queue of the backend's context and device. A run
     * may have to follow earlier runs on other queues, so the host must not make a queue wait
     * for an event that depends on a run which it enqueues later. */
    clf_status (*create_queue)(clf_backend *backend, void *command_queue, clf_queue **out_queue,
                               clf_error *error);
    /* The backend's cl_context, borrowed. */
    void *(*get_context)(const clf_backend *backend);
} clf_opencl_extension;

CLF_END_DECLARATIONS

#endif
