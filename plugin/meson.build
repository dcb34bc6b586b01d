# Layers to tensor graphs.
lower_sources = files(
  'lower/activation.c',
  'lower/conversion.c',
  'lower/convolution.c',
  'lower/elementwise.c',
  'lower/gather.c',
  'lower/layer.c',
  'lower/lower.c',
  'lower/matmul.c',
  'lower/movement.c',
  'lower/normalization.c',
  'lower/pooling.c',
  'lower/reduce.c',
  'lower/resize.c',
  'lower/scan.c',
  'lower/winograd.c',
)

# Tensor graphs to plans.
pass_sources = files(
  'graph.c',
  'graph_debug.c',
  'graph_order.c',
  'passes/attention.c',
  'passes/chains.c',
  'passes/concats.c',
  'passes/decisions.c',
  'passes/directions.c',
  'passes/formulas.c',
  'passes/fuse.c',
  'passes/keys.c',
  'passes/launches.c',
  'passes/layouts.c',
  'passes/means.c',
  'passes/memory.c',
  'passes/operands.c',
  'passes/order.c',
  'passes/siblings.c',
  'passes/storage.c',
  'passes/stored.c',
  'plan.c',
  'views.c',
)

# The compiler behind plan.h. It calls no driver.
plugin_compiler = declare_dependency(
  link_with: static_library(
    'plugin_compiler',
    lower_sources,
    pass_sources,
    dependencies: [opencl_codegen, clfuse_static],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: [opencl_codegen, clfuse_static],
)

# The ABI's objects, on top of the compiler and the runtime.
plugin_backend = static_library(
  'plugin_backend',
  files(
    'backend/answers.c',
    'backend/backend.c',
    'backend/block.c',
    'backend/entry.c',
    'backend/execution.c',
    'backend/finals.c',
    'backend/forks.c',
    'backend/handle.c',
    'backend/heats.c',
    'backend/options.c',
    'backend/ordering.c',
    'backend/pool.c',
    'backend/port.c',
    'backend/profile.c',
    'backend/queue.c',
    'backend/report.c',
    'backend/search.c',
    'backend/support.c',
    'backend/tuning.c',
    'backend/weight_store.c',
    'backend/weights.c',
    'backend/workload.c',
  ),
  dependencies: [plugin_compiler, opencl_runtime],
  gnu_symbol_visibility: 'hidden',
)

opencl_plugin = shared_module(
  'clfuse_opencl_backend',
  name_prefix: '',
  link_whole: plugin_backend,
  dependencies: [plugin_compiler, opencl_runtime],
  link_args: plugin_link_args,
  install: true,
  install_dir: plugin_install_dir,
)
