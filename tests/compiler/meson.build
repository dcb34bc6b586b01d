test('index', executable('test_index', 'test_index.c', dependencies: [check, opencl_codegen]))
test('graph', executable('test_graph', 'test_graph.c', dependencies: [check, plugin_compiler]))
test('ptx', executable('test_ptx', 'test_ptx.c', dependencies: [check, opencl_runtime]))
foreach name, seconds : {'fusion': 600, 'orders': 600, 'pooling': 300}
  test(
    name,
    executable('test_' + name, 'test_@0@.c'.format(name), dependencies: [check, test_support]),
    env: one_process,
    depends: [opencl_plugin, reference_plugin],
    timeout: seconds,
  )
endforeach
test(
  'chains',
  executable('test_chains', 'test_chains.c', dependencies: [check, test_support]),
  depends: opencl_plugin,
  timeout: 300,
)
test(
  'cpu',
  executable('test_cpu', 'test_cpu.c', dependencies: [check, test_support]),
  env: one_process,
  depends: opencl_plugin,
  timeout: 120,
)
test(
  'attention',
  executable(
    'test_attention',
    'test_attention.c',
    dependencies: [check, test_support, plugin_compiler],
  ),
)
test(
  'plans',
  executable(
    'test_plans',
    'test_plans.c',
    dependencies: [check, test_support, plugin_compiler, dependency('threads')],
  ),
  timeout: 300,
)
test(
  'streams',
  executable('test_streams', 'test_streams.c', dependencies: [check, test_support, plugin_compiler]),
  env: one_process,
  depends: [opencl_plugin, reference_plugin],
  timeout: 300,
)
test(
  'scale',
  executable('test_scale', 'test_scale.c', dependencies: [check, test_support, plugin_compiler]),
  timeout: 120,
)
test(
  'blocks',
  executable('test_blocks', 'test_blocks.c', dependencies: [check, test_support, plugin_compiler]),
  env: one_process,
  depends: opencl_plugin,
  timeout: 300,
)
test(
  'bytes',
  executable('test_bytes', 'test_bytes.c', dependencies: [check, test_support, plugin_compiler]),
)
test(
  'row-results',
  executable(
    'test_row_results',
    'test_row_results.c',
    dependencies: [check, test_support, plugin_compiler],
  ),
  env: unoptimised,
  depends: opencl_plugin,
  timeout: 300,
)
test(
  'images',
  executable('test_images', 'test_images.c', dependencies: [check, test_support, plugin_compiler]),
)
test('waiters', executable('test_waiters', 'test_waiters.c', dependencies: [check, opencl_runtime]))
test('threads', executable('test_threads', 'test_threads.c', dependencies: [check, opencl_codegen]))
