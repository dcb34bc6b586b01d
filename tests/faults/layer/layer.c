#include "tests/faults/layer/internal.h"

#include <CL/cl_layer.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

Layer layer;
cl_icd_dispatch failing, checking, disguising, driver;

const Disguise small_gpu = {"", .group_size = 32, .local_bytes = 16 << 10,
                            .allocation_bytes = 32 << 20, .argument_bytes = 1024};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void layer_lock(void) { pthread_mutex_lock(&lock); }
void layer_unlock(void) { pthread_mutex_unlock(&lock); }

cl_int answer(const void *value, size_t size, size_t room, void *out_value, size_t *out_size)
{
    if (out_value && room < size) return CL_INVALID_VALUE;
    if (out_value) memcpy(out_value, value, size);
    if (out_size) *out_size = size;
    return CL_SUCCESS;
}

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret)
{
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    return answer(&version, sizeof version, param_value_size, param_value, param_value_size_ret);
}

static void read_environment(void)
{
    const char *role = getenv("FAULT_LAYER");
    if (!role) return;
    if (!strcmp(role, "gpu")) layer.disguise.gpu = "";
    if (!strcmp(role, "small-gpu")) layer.disguise = small_gpu;
    if (!strcmp(role, "broken-compiler")) layer.faults.builds = INT_MAX;
    if (!strcmp(role, "lost-device")) layer.faults.skips = true;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    *num_entries_ret = sizeof driver / sizeof(void *);
    if (num_entries < *num_entries_ret) return CL_INVALID_VALUE;
    read_environment();
    disguising = driver = *target_dispatch;
    install_disguising();
    checking = disguising;
    install_checking();
    failing = checking;
    install_failing();
    *layer_dispatch_ret = &failing;
    return CL_SUCCESS;
}
