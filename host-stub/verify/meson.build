# The tests link these too. Each program adds libclfuse in the form that it uses.
networks = static_library(
  'networks',
  files(
    'networks/blocks.c',
    'networks/network.c',
    'networks/runner.c',
    'networks/tensor.c',
  ),
  dependencies: base,
)
sweep_families = static_library(
  'sweep_families',
  files(
    'families/attention.c',
    'families/blocks.c',
    'families/bytes.c',
    'families/catalogue.c',
    'families/draw.c',
    'families/elementwise.c',
    'families/graphs.c',
    'families/image_forms.c',
    'families/images.c',
    'families/matrices.c',
    'families/movement.c',
    'families/partners.c',
    'families/product_rows.c',
    'families/recurrences.c',
    'families/rows.c',
    'families/sorting.c',
    'families/state.c',
    'sweep/batch.c',
    'sweep/symbols.c',
    'sweep/trials.c',
    'sweep/variant.c',
  ),
  link_with: networks,
  dependencies: base,
)
