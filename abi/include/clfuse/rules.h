/* libclfuse: the rules that make layers and graphs well formed, for hosts and plugins alike.
 * Every function is pure, so any thread may call it. */
#ifndef CLFUSE_RULES_H
#define CLFUSE_RULES_H

#include <clfuse/graph.h>

CLF_BEGIN_DECLARATIONS

/* Static names, such as "Convolution2d" and "float32"; NULL for a value that this version lacks. */
CLF_API const char *clf_layer_type_name(clf_layer_type type);
CLF_API const char *clf_data_type_name(clf_data_type type);
/* 0 if no type has that name. */
CLF_API clf_layer_type clf_layer_type_from_name(const char *name);

/* Copies a descriptor of any version into this version's form: fields that it lacks become zero,
 * and "0 means 1" fields become 1. Fields that this version lacks must be zero. */
CLF_API clf_status clf_read_descriptor(clf_layer_type type, const void *descriptor,
                                       clf_descriptor *out_descriptor, clf_error *error);

/* Checks a layer's descriptor and inputs, and gives its output's info, with the varying bits that
 * follow from the inputs'. An unknown extent gives unknown extents. A Cast keeps the type that
 * `out_info` already holds. */
CLF_API clf_status clf_infer_output(clf_layer_type type, const void *descriptor,
                                    const clf_tensor_info *inputs, uint32_t input_count,
                                    clf_tensor_info *out_info, clf_error *error);

/* The part of is_layer_supported that all backends share, with its arguments and statuses. */
CLF_API clf_status clf_check_layer(clf_layer_type type, const void *descriptor,
                                   const clf_tensor_info *infos, uint32_t info_count,
                                   clf_error *reason);

/* Fills `infos` for a support query about one layer of a valid graph, and returns their number,
 * which is at most the layer's input_count + 2. */
CLF_API uint32_t clf_query_infos(const clf_graph *graph, uint32_t layer, clf_tensor_info *infos);

/* Checks a known type, rank and extents, and that the size in bytes does not overflow. */
CLF_API clf_status clf_check_tensor_info(const clf_tensor_info *info, clf_error *error);

/* Checks a graph's structure: struct sizes, limits, indices, order, tensor infos, constants and
 * symbols. What each layer makes of its tensors is for clf_check_layer. */
CLF_API clf_status clf_check_graph(const clf_graph *graph, clf_error *error);

CLF_END_DECLARATIONS

#endif
