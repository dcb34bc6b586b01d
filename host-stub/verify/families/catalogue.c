#include "host-stub/verify/families/catalogue.h"

#include "host-stub/verify/families/families.h"

#include <string.h>

const NamedFamily named_families[] = {
    {"matmul", draw_matmul, 4, 8, true},
    {"convolution", draw_convolution, 4, 8, true},
    {"attention", draw_attention, 2, 6, true},
    {"normalization", draw_normalization, 4, 16},
    {"activation", draw_activation, 4, 22},
    {"binary", draw_binary, 7, 22},
    {"depthwise", draw_depthwise, 3, 12},
    {"pooling", draw_pooling, 4, 12},
    {"reduction", draw_reduction, 4, 16},
    {"few-rows", draw_few_rows, 2, 8, true},
    {"block-product", draw_block_product, 1, 4, true},
    {"decoding", draw_decoding, 1, 6, true},
    {"cache", draw_kv_cache, 1, 4, true},
    {"graph", draw_graph, 2, 4, true},
    {"movement", draw_movement, 5, 20},
    {"unary", draw_unary, 5, 27},
    {"conversion", draw_conversion, 11, 22},
    {"byte-product", draw_byte_product, 2, 6, true},
    {"partners", draw_partners, 1, 6, true},
    {"resize", draw_resize, 2, 12},
    {"transposed", draw_transposed, 1, 8, true},
    {"blocks", draw_blocks, 1, 16},
    {"update", draw_update, 3, 12},
    {"sequence", draw_sequence, 2, 16},
    {"overflow", draw_overflow, 1, 1},
    {"sort", draw_arg_sort, 1, 6},
    {"scatter", draw_scatter, 1, 5},
    {"recurrence", draw_recurrence, 1, 5},
    {"integer-graph", draw_integer_graph, 2, 6},
    {"wide-convolution", draw_wide_convolution, 1, 4, true},
    {"odd-partners", draw_odd_partners, 1, 6, true},
    {"inner-convolution", draw_inner_convolution, 1, 4, true},
    {"stem", draw_stem, 0, 2, true},
    {"narrow-groups", draw_narrow_groups, 1, 6, true},
    {"long-normalization", draw_long_normalization, 1, 4},
    {"large-transpose", draw_large_transpose, 1, 4},
    {"product-rows", draw_product_rows, 1, 5, true},
    {"odd-rows", draw_odd_rows, 0, 5, true},
    {"dilated", draw_dilated, 1, 6, true},
    {"planes", draw_planes, 1, 16},
    {"product-window", draw_product_window, 1, 8, true},
    {"enlarged", draw_enlarged, 1, 4, true},
    {0},
};

static const Size sizes[] = {
    {"normal", 300, 20000, 8000000, 14},
    {"tiny", 20, 150, 10000, 14},
    {"deep", 20, 600, 10000, 150},
    {"large", 700, 400000, 300000000, 14},
};

const NamedFamily *family_named(const char *name)
{
    for (const NamedFamily *family = named_families; family->name; family++)
        if (!strcmp(name, family->name)) return family;
    return NULL;
}

const Size *case_size_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (!strcmp(name, sizes[i].name)) return &sizes[i];
    return NULL;
}
