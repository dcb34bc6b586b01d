subdir('reference')

stb_headers = dependency('stb').partial_dependency(compile_args: true, includes: true).as_system()

host_program = executable(
  'clfuse-host',
  files(
    'cli/arguments.c',
    'cli/benchmark.c',
    'cli/ceilings.c',
    'cli/check.c',
    'cli/classes.c',
    'cli/command_backends.c',
    'cli/command_bench.c',
    'cli/command_plan.c',
    'cli/command_run.c',
    'cli/command_tune.c',
    'cli/command_verify.c',
    'cli/console.c',
    'cli/convert.c',
    'cli/exif.c',
    'cli/files.c',
    'cli/image.c',
    'cli/inputs.c',
    'cli/job.c',
    'cli/json.c',
    'cli/main.c',
    'cli/npy.c',
    'cli/profile.c',
    'cli/report.c',
    'cli/stb_image.c',
    'tensors/tensor.c',
    'tensors/transfer.c',
    'verify/answers.c',
    'verify/contract.c',
    'verify/handles.c',
    'verify/rig.c',
    'verify/workloads.c',
  ),
  c_args: '-DCLFUSE_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [wheel ? clfuse_static : clfuse_shared, onnx_importer, session_layer, stb_headers],
  install: true,
  install_dir: wheel ? library_install_dir : get_option('bindir'),
  install_rpath: wheel ? '' : '$ORIGIN/../' + get_option('libdir'),
)

if not wheel
  install_man('clfuse-host.1')
endif
