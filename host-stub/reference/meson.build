reference_plugin = shared_module(
  'clfuse_reference_backend',
  files(
    'backend.c',
    'execution.c',
    'handles.c',
    'layers/blocks.c',
    'layers/convolution.c',
    'layers/elementwise.c',
    'layers/layers.c',
    'layers/matmul.c',
    'layers/movement.c',
    'layers/rows.c',
    'layers/sampling.c',
    'layers/tensor.c',
    'shapes.c',
    'workload.c',
  ),
  name_prefix: '',
  # Resize specifies each float32 rounding, which a fused multiply-add would skip.
  c_args: '-ffp-contract=off',
  # Tests compare whole models with it, which would take minutes in an unoptimised build.
  override_options: ['optimization=2'],
  dependencies: clfuse_static,
  link_args: plugin_link_args,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: plugin_install_dir,
)
