// The support query: the ABI's rules, then the options, the compiler and the device.
#include "plugin/backend/backend.h"
#include "plugin/lower/lower.h"

#include <clfuse/rules.h>

#include <inttypes.h>

// 0 if an extent is unknown.
static int64_t known_elements(const clf_tensor_info *info)
{
    if (info->type == CLF_TYPE_NONE) return 0;
    for (uint32_t axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] <= 0) return 0;
    return clf_tensor_elements(info);
}

// Only the graph's own tensors are sure to be stored. Any other may not be, as attention's scores
// are not, which only a plan can tell. But the planner's sums of sizes must not overflow.
static clf_status check_size(const clf_backend *backend, clf_layer_type type,
                             const clf_tensor_info *info, clf_error *reason)
{
    int64_t elements = known_elements(info);
    if (elements > MAX_ELEMENTS)
        return FAIL(reason, CLF_UNSUPPORTED, "a tensor has more than 2^48 elements");
    bool is_stored =
        type == CLF_LAYER_INPUT || type == CLF_LAYER_OUTPUT || type == CLF_LAYER_CONSTANT;
    int64_t bytes = elements * (int64_t)clf_data_type_size(info->type);
    if (!is_stored || bytes <= backend->target.max_allocation_bytes) return CLF_OK;
    return FAIL(reason, CLF_UNSUPPORTED,
                "a tensor of %" PRId64 " bytes does not fit: %s allocates at most %" PRId64
                " at once",
                bytes, backend->info.name, backend->target.max_allocation_bytes);
}

clf_status backend_is_layer_supported(clf_backend *backend, clf_layer_type type,
                                      const void *descriptor, const clf_tensor_info *infos,
                                      uint32_t info_count, clf_error *reason)
{
    REQUIRE(backend, reason);
    TRY(clf_check_layer(type, descriptor, infos, info_count, reason));
    if (type < 64 && backend->options.disabled_layers >> type & 1)
        return FAIL(reason, CLF_UNSUPPORTED, "%s is named in the option disable_layers",
                    clf_layer_type_name(type));
    TRY(lower_check(type, descriptor, infos, info_count, reason));
    for (uint32_t i = 0; i < info_count; i++) TRY(check_size(backend, type, &infos[i], reason));
    return CLF_OK;
}
