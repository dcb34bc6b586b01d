subdir('reference')
subdir('verify')

stb_headers = dependency('stb').partial_dependency(compile_args: true, includes: true).as_system()

# Linked in, so that a build runs on a machine without it.
libexif = dependency('libexif', static: true)

executable(
  'clfuse-host',
  files(
    'cli/analysis/benchmark.c',
    'cli/analysis/ceilings.c',
    'cli/analysis/check.c',
    'cli/analysis/classes.c',
    'cli/analysis/profile.c',
    'cli/commands/backends.c',
    'cli/commands/bench.c',
    'cli/commands/plan.c',
    'cli/commands/report.c',
    'cli/commands/report/check.c',
    'cli/commands/report/child.c',
    'cli/commands/report/examiner.c',
    'cli/commands/report/privacy.c',
    'cli/commands/report/results.c',
    'cli/commands/report/typical.c',
    'cli/commands/run.c',
    'cli/commands/tune.c',
    'cli/commands/verify.c',
    'cli/formats/convert.c',
    'cli/formats/exif.c',
    'cli/formats/files.c',
    'cli/formats/image.c',
    'cli/formats/npy.c',
    'cli/formats/stb_image.c',
    'cli/job/arguments.c',
    'cli/job/inputs.c',
    'cli/job/job.c',
    'cli/job/refusals.c',
    'cli/main.c',
    'cli/output/console.c',
    'cli/output/json.c',
    'cli/output/report.c',
    'tensors/tensor.c',
    'tensors/transfer.c',
    'verify/answers.c',
    'verify/contract.c',
    'verify/handles.c',
    'verify/resizing.c',
    'verify/rig.c',
    'verify/state.c',
    'verify/workloads.c',
  ),
  c_args: '-DCLFUSE_VERSION="@0@"'.format(meson.project_version()),
  link_with: sweep_families,
  dependencies: [
    wheel ? clfuse_static : clfuse_shared,
    libexif,
    onnx_importer,
    session_layer,
    stb_headers,
  ],
  install: true,
  install_dir: wheel ? library_install_dir : get_option('bindir'),
  install_rpath: wheel ? '' : '$ORIGIN/../' + get_option('libdir'),
)

if not wheel
  install_man('clfuse-host.1')
endif
