/* libclfuse: builds a clf_graph layer by layer, inferring shapes. One thread at a time.
 *
 * Failure is sticky: after the first bad call the others return CLF_NO_TENSOR, and
 * clf_builder_graph reports it. A NULL builder counts as out of memory, so one check at the end is
 * enough. Names and descriptors are copied; constant data is not.
 */
#ifndef CLFUSE_BUILDER_H
#define CLFUSE_BUILDER_H

#include <clfuse/graph.h>

CLF_BEGIN_DECLARATIONS

#define CLF_NO_TENSOR UINT32_MAX

typedef struct clf_builder clf_builder;

CLF_API clf_builder *clf_builder_create(void);
CLF_API void clf_builder_destroy(clf_builder *builder);

/* Each returns the index of the tensor that its layer writes, which takes the layer's name. */
CLF_API uint32_t clf_builder_input(clf_builder *builder, const char *name,
                                   const clf_tensor_info *info);
/* The data has CLF_LIFETIME_WORKLOAD. */
CLF_API uint32_t clf_builder_constant(clf_builder *builder, const char *name,
                                      const clf_tensor_info *info, const void *data, uint64_t id);
CLF_API uint32_t clf_builder_layer(clf_builder *builder, const char *name, clf_layer_type type,
                                   const void *descriptor, const uint32_t *inputs,
                                   uint32_t input_count);
CLF_API uint32_t clf_builder_cast(clf_builder *builder, const char *name, uint32_t input,
                                  clf_data_type type);
CLF_API void clf_builder_output(clf_builder *builder, const char *name, uint32_t tensor);

/* Sets which extents of a tensor vary, where its layer's inputs cannot tell (a Reshape's). */
CLF_API void clf_builder_set_varying(clf_builder *builder, uint32_t tensor, uint32_t varying);
/* Since 1.1. Sets the symbols of a tensor's extents, one for each axis. No layer passes them on. */
CLF_API void clf_builder_set_symbols(clf_builder *builder, uint32_t tensor,
                                     const clf_symbol *symbols);

/* It lasts as long as the builder. CLF_NO_TENSOR has a zeroed info. */
CLF_API const clf_tensor_info *clf_builder_info(const clf_builder *builder, uint32_t tensor);

/* The graph so far, or the first failure. It lasts until the builder next changes. */
CLF_API clf_status clf_builder_graph(clf_builder *builder, const clf_graph **out_graph,
                                     clf_error *error);

CLF_END_DECLARATIONS

#endif
