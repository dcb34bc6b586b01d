#include "opencl/codegen/atoms/atom.h"

enum { SWIZZLE_ALIGNMENT = 1024, BANK_ALIGNMENT = 128 };

Tiles declare_tiles(const Contraction *c)
{
    static const Atom *const atoms[ATOM_COUNT] = {
        [ATOM_FMA] = &fma_atom, [ATOM_MMA] = &mma_atom, [ATOM_WGMMA] = &wgmma_atom};
    const Tiling *tiling = c->tiling;
    Tiles tiles = {c, atoms[tiling->atom],
                   .element = tiling_element(tiling, c->kernel->operand_type)};
    int size = (int)clf_data_type_size(tiles.element);
    tiles.chunk_elements = CHUNK_BYTES / size;
    tiles.chunks = tiling->depth / tiles.chunk_elements;
    tiles.array = writer_array(c->writer, "local", "tiles", tiles.element,
                               tiling_local_bytes(tiling, tiles.element) / size,
                               tiles.atom->is_asynchronous ? SWIZZLE_ALIGNMENT : BANK_ALIGNMENT);
    if (target_has_ptx(c->writer->target))
        write_line(c->writer, "uint tiles_address = shared_address(tiles);");
    return tiles;
}

void tiles_place_item(Tiles *tiles, Expr item)
{
    ExprPool *pool = tiles->contraction->pool;
    const Tiling *tiling = tiles->contraction->tiling;
    Expr at[4], extents[] = {expr_index(pool, tiling->slices),
                             expr_index(pool, tiling->rows / tiling->unit_rows),
                             expr_index(pool, tiling->columns / tiling->unit_columns),
                             expr_index(pool, tiles->atom->unit_size)};
    index_unflatten(pool, item, extents, 4, at);
    tiles->slice = at[0];
    tiles->unit_row = index_scale(pool, at[1], tiling->unit_rows);
    tiles->unit_column = index_scale(pool, at[2], tiling->unit_columns);
    tiles->member = at[3];
}

Expr tiles_chunk(const Tiles *tiles, Expr stage, Side side, Expr line, Expr chunk)
{
    ExprPool *pool = tiles->contraction->pool;
    const Tiling *tiling = tiles->contraction->tiling;
    chunk = swizzled_chunk(pool, line, chunk, tiles->chunks);
    line = index_join(pool, stage, tiling->rows + tiling->columns,
                      index_offset(pool, line, side == RIGHT ? tiling->rows : 0));
    return index_join(pool, line, tiles->chunks, chunk);
}

Expr tiles_element(const Tiles *tiles, Expr stage, Side side, Expr line, Expr inner)
{
    ExprPool *pool = tiles->contraction->pool;
    const Tiling *tiling = tiles->contraction->tiling;
    int size = tiles->chunk_elements;
    if (tiles->atom->layout == LINES_SIDE_BY_SIDE)
        return index_join(pool, index_join(pool, stage, tiling->depth, inner), tiling_pitch(tiling),
                          index_offset(pool, line, side == RIGHT ? tiling->rows : 0));
    return index_join(pool, tiles_chunk(tiles, stage, side, line, index_divide(pool, inner, size)),
                      size, index_remainder(pool, inner, size));
}

Expr tiles_line_content(const Tiles *tiles, Side side, Expr line)
{
    if (side == LEFT || tiles->atom->layout == LINES_SIDE_BY_SIDE) return line;
    return tensor_core_column_of_line(tiles->contraction->pool, line);
}
