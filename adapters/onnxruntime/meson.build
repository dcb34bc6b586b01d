# The execution provider. It needs ONNX Runtime's C headers, and links nothing of ONNX Runtime.
wanted = get_option('onnxruntime')
if wanted.disabled()
  subdir_done()
endif

include = get_option('onnxruntime_include')
has_archive = fs.is_file(
  meson.project_source_root() / 'subprojects/packagecache/onnxruntime-linux-x64-1.24.2.tgz',
)
# A build that did not ask for the provider downloads nothing for it.
may_download = wanted.enabled() and get_option('wrap_mode') != 'nodownload'

if include == '' and may_download and not has_archive
  if not dependency('libonnxruntime', version: '>=1.24', required: false, allow_fallback: false).found()
    directory = meson.current_build_dir() / 'headers-1.24.2'
    fetching = run_command(python, files('fetch_headers.py'), directory, check: false)
    if fetching.returncode() == 0
      include = directory
    else
      message('No headers from conda-forge: ' + fetching.stderr().strip().split('\n')[-1])
    endif
  endif
endif

if include != ''
  flag = '-isystem' + (meson.project_source_root() / include)
  probe = '#include <onnxruntime_c_api.h>\n_Static_assert(ORT_API_VERSION >= 24, "too old");'
  onnxruntime = declare_dependency(compile_args: flag)
  found = compiler.compiles(probe, args: flag, name: 'onnxruntime_c_api.h from 1.24 or later')
else
  onnxruntime = dependency(
    'libonnxruntime',
    version: '>=1.24',
    required: false,
    allow_fallback: may_download or has_archive,
    include_type: 'system',
  ).partial_dependency(compile_args: true, includes: true)
  found = onnxruntime.found()
endif

if not found
  advice = '''the ONNX Runtime provider needs onnxruntime_c_api.h from 1.24 or later. Either
  - give its directory: -Donnxruntime_include=DIR (to pip: -Csetup-args=-Donnxruntime_include=DIR)
  - or put libonnxruntime.pc on PKG_CONFIG_PATH
  - or let -Donnxruntime=enabled download it: from conda-forge, if Python has py-rattler, or else in
    the archive that subprojects/onnxruntime.wrap names
  - or put that archive into subprojects/packagecache'''
  if wanted.enabled()
    error(advice)
  endif
  message('Left out: ' + advice)
  subdir_done()
endif

provider_sources = files(
  'claims.c',
  'compilation.c',
  'constants.c',
  'control_flow.c',
  'cpu_session.c',
  'declared_ranges.c',
  'device_tensors.c',
  'factory.c',
  'fused_node.c',
  'graph_reader.c',
  'ort.c',
  'provider.c',
  'replacements.c',
  'trial.c',
  'weights.c',
)
provider_map = meson.current_source_dir() / 'provider.map'

subdir('onnxruntime_ep_clfuse')
