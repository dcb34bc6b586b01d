/* libclfuse: a descriptor as pairs of strings, for pictures and diagnostics. Any thread. */
#ifndef CLFUSE_PARAMETERS_H
#define CLFUSE_PARAMETERS_H

#include <clfuse/layers.h>

CLF_BEGIN_DECLARATIONS

/* The strings last for the visit. */
typedef void (*clf_parameter_visitor)(void *user, const char *key, const char *value);

/* Visits a descriptor's parameters in a fixed order. `rank` is that of the layer's first input, and
 * says how much of a per-axis array counts. Tuples have no spaces, and floats have six decimals and
 * a point in every locale. */
CLF_API clf_status clf_visit_parameters(clf_layer_type type, const void *descriptor, uint32_t rank,
                                        clf_parameter_visitor visit, void *user, clf_error *error);

CLF_END_DECLARATIONS

#endif
