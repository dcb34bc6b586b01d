# The execution provider. It needs ONNX Runtime's C headers, and links nothing of ONNX Runtime.
wanted = get_option('onnxruntime')
if wanted.disabled()
  subdir_done()
endif

if get_option('onnxruntime_include') != ''
  flag = '-isystem' + (meson.project_source_root() / get_option('onnxruntime_include'))
  probe = '#include <onnxruntime_c_api.h>\n_Static_assert(ORT_API_VERSION >= 24, "too old");'
  onnxruntime = declare_dependency(compile_args: flag)
  found = compiler.compiles(probe, args: flag, name: 'onnxruntime_c_api.h from 1.24 or later')
else
  # A build that did not ask for the provider downloads nothing for it.
  archive = 'subprojects/packagecache/onnxruntime-linux-x64-1.24.2.tgz'
  onnxruntime = dependency(
    'libonnxruntime',
    version: '>=1.24',
    required: false,
    allow_fallback: wanted.enabled() or fs.is_file(meson.project_source_root() / archive),
    include_type: 'system',
  ).partial_dependency(compile_args: true, includes: true)
  found = onnxruntime.found()
endif

if not found
  advice = '''the ONNX Runtime provider needs onnxruntime_c_api.h from 1.24 or later. Either
  - give its directory: -Donnxruntime_include=DIR (to pip: -Csetup-args=-Donnxruntime_include=DIR);
    after `conda create -p ENV -c conda-forge --no-deps onnxruntime-cpp=1.24.2` it is
    ENV/include/onnxruntime/core/session
  - or put libonnxruntime.pc on PKG_CONFIG_PATH
  - or let -Donnxruntime=enabled download the archive that subprojects/onnxruntime.wrap names, or
    put that archive into subprojects/packagecache'''
  if wanted.enabled()
    error(advice)
  endif
  message('Left out: ' + advice)
  subdir_done()
endif

provider_sources = files(
  'backend.c',
  'claims.c',
  'cpu_session.c',
  'factory.c',
  'fused_node.c',
  'graph_reader.c',
  'lane.c',
  'ort.c',
  'plan.c',
  'provider.c',
  'trial.c',
  'weights.c',
)
provider_map = meson.current_source_dir() / 'provider.map'

subdir('onnxruntime_ep_clfuse')
