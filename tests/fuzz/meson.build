# Only tests/fuzz/run builds these, with clang.
planner = declare_dependency(
  sources: files('../../host-stub/reference/shapes.c', 'planner.c'),
  link_with: plugin_backend,
  dependencies: [plugin_compiler, opencl_runtime],
)
npy_reader = files(
  '../../host-stub/cli/formats/convert.c',
  '../../host-stub/cli/formats/files.c',
  '../../host-stub/cli/formats/npy.c',
  '../../host-stub/tensors/tensor.c',
)

foreach name, parts : {
  'cache': [[], opencl_runtime],
  'graph': [[], [planner, test_support, declare_dependency(link_with: sweep_families)]],
  'npy': [npy_reader, clfuse_static],
  'onnx': ['protobuf_mutator.c', [planner, onnx_importer]],
  'tuning': [[], opencl_codegen],
}
  executable(
    'fuzz_' + name,
    [name + '.c', 'harness.c', parts[0]],
    dependencies: parts[1],
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
