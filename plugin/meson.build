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
  'lower/sizing.c',
  'lower/winograd.c',
)

# Tensor graphs to plans.
pass_sources = files(
  'blocks/formats.c',
  'graph/graph.c',
  'graph/key_ranges.c',
  'graph/attention.c',
  'graph/debug.c',
  'graph/keys.c',
  'graph/sort.c',
  'passes/attention.c',
  'passes/chains.c',
  'passes/concats.c',
  'passes/decisions.c',
  'passes/directions.c',
  'passes/formulas.c',
  'passes/fuse.c',
  'passes/launches.c',
  'passes/layouts.c',
  'passes/means.c',
  'passes/memory.c',
  'passes/operands.c',
  'passes/order.c',
  'passes/scale.c',
  'passes/siblings.c',
  'passes/precision.c',
  'passes/stored.c',
  'passes/planner.c',
  'graph/views.c',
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
    'search/answers.c',
    'backend/backend.c',
    'backend/block.c',
    'entry.c',
    'workload/execution.c',
    'search/finals.c',
    'backend/forks.c',
    'tensors/handle.c',
    'search/heats.c',
    'backend/options.c',
    'backend/ordering.c',
    'tensors/pool.c',
    'workload/plan_copy.c',
    'workload/port.c',
    'workload/profile.c',
    'backend/queue.c',
    'workload/report.c',
    'search/search.c',
    'backend/scratch.c',
    'backend/support.c',
    'search/tuning.c',
    'backend/weight_store.c',
    'workload/weights.c',
    'workload/workload.c',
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
