// The support query: the ABI's rules, then the options, the compiler and the device.
#include "plugin/backend/backend.h"
#include "plugin/lower/lower.h"

#include <clfuse/rules.h>

#include <inttypes.h>

// 0 if an extent is unknown.
static int64_t known_bytes(const clf_tensor_info *info)
{
    if (info->type == CLF_TYPE_NONE) return 0;
    for (uint32_t axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] <= 0) return 0;
    return (int64_t)clf_tensor_bytes(info);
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
    // Any other tensor may never be stored, as attention's scores are not. Only a plan can tell.
    bool is_stored =
        type == CLF_LAYER_INPUT || type == CLF_LAYER_OUTPUT || type == CLF_LAYER_CONSTANT;
    for (uint32_t i = 0; is_stored && i < info_count; i++)
        if (known_bytes(&infos[i]) > backend->target.max_allocation_bytes)
            return FAIL(reason, CLF_UNSUPPORTED,
                        "a tensor of %" PRId64 " bytes does not fit: %s allocates at most %" PRId64
                        " at once",
                        known_bytes(&infos[i]), backend->info.name,
                        backend->target.max_allocation_bytes);
    return CLF_OK;
}
