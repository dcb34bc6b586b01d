// The ranges that a user declares for a model's open extents. docs/onnx.md gives their syntax.
#ifndef CLFUSE_ADAPTERS_SESSION_PLANS_RANGES_H
#define CLFUSE_ADAPTERS_SESSION_PLANS_RANGES_H

#include "base/arena.h"

enum { MAX_RANGES = 16 };

// low, low + step, and so on.
typedef struct {
    const char *name;
    int64_t low, step, count;
} Range;

// A number, plus some of the ranges' values.
typedef struct {
    int64_t number;
    int32_t times[MAX_RANGES];
} RangeSum;

typedef struct {
    const char *name; // without spaces
    RangeSum sum;
    int64_t most; // combinations that make the sum larger are left out
    bool is_used;
} RangeName;

// Zeroed, it declares nothing.
typedef struct {
    Range ranges[MAX_RANGES];
    size_t count;
    ARRAY(RangeName) names;
    char offered[600]; // the model's own names, for a message
    Arena arena;
} ShapeRanges;

// After a failure they must still be released.
clf_status shape_ranges_parse(const char *text, ShapeRanges *out_ranges, clf_error *error);
void shape_ranges_release(ShapeRanges *ranges);

// These two are false if nothing is declared, and otherwise note that the name is used. `extent` is
// the model's name for that axis of the tensor, or NULL.
bool shape_ranges_of_extent(ShapeRanges *ranges, const char *tensor, uint32_t axis,
                            const char *extent, RangeSum *out_sum);
bool shape_ranges_of_elements(ShapeRanges *ranges, const char *tensor, RangeSum *out_sum);
// Notes an open extent of one of the model's inputs, for the next function's message.
void shape_ranges_offer(ShapeRanges *ranges, const char *tensor, uint32_t axis, const char *extent);
// Fails if a name has not been asked for, and is in no sum.
clf_status shape_ranges_check_used(const ShapeRanges *ranges, clf_error *error);

// `values` has one for each range.
int64_t range_sum_at(const RangeSum *sum, const int64_t *values);

#endif
