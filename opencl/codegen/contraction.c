// The contraction skeleton: matrix products and convolutions. The tiling names an atom, which
// multiplies (contraction/atoms/), and decides the staging that feeds it (contraction/staging/).
#include "opencl/codegen/contraction/staging/stagings.h"
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/skeletons.h"

static const char *describe(const Contraction *c)
{
    const Tiling *tiling = c->tiling;
    Text text = {.arena = c->pool->arena};
    text_print(&text, "%s %dx%dx%d in %dx%d", atom_name(tiling->atom), tiling->rows,
               tiling->columns, tiling->depth, tiling->unit_rows, tiling->unit_columns);
    if (tiling->stages > 1) text_print(&text, ", %d stages", tiling->stages);
    if (tiling->slices > 1) text_print(&text, ", %d slices", tiling->slices);
    if (tiling->split > 1) text_print(&text, ", split %d", tiling->split);
    if (tiling->taps) text_print(&text, ", %d taps", tiling->taps);
    if (tiling->persistent) text_print(&text, ", persistent");
    if (tiling->streamed) text_print(&text, ", streamed");
    if (tiling->swapped) text_print(&text, ", swapped");
    if (!c->kernel->window) return text_string(&text);
    for (int axis = 0; axis < c->kernel->window->pixel_read.count; axis++)
        text_print(&text, "%s%d", axis ? "x" : ", patch ", c->patch.pixels[axis]);
    text_print(&text, ", window %d x %d wide", c->patch.neighbours, TASK_WIDTH);
    return text_string(&text);
}

void write_contraction(Writer *writer, const Kernel *kernel, const Tiling *tiling)
{
    static const Atom *const atoms[ATOM_COUNT] = {[ATOM_FMA] = &fma_atom,
                                                  [ATOM_MMA] = &mma_atom,
                                                  [ATOM_WGMMA] = &wgmma_atom,
                                                  [ATOM_LANES] = &lanes_atom};
    const Atom *atom = tiling->swapped ? &swapped_wgmma_atom : atoms[tiling->atom];
    Contraction c = as_matrices(writer, kernel, tiling);
    writer->code->description = describe(&c);
    if (tiling->persistent) {
        stage_persistently(&c, atom);
        return;
    }
    Expr group;
    write_launch(writer, index_scale(c.pool, c.tiles, tiling->split),
                 tiling_group_size(writer->target, tiling), &group, &c.item);
    enter_tile(&c, group);
    find_expert(&c);
    if (tiling->streamed)
        stage_as_stream(&c);
    else if (atom)
        stage_in_local_memory(&c, atom);
    else if (target_is_cpu(writer->target))
        stage_in_cache(&c);
    else
        stage_in_registers(&c);
}
