# The backend for llama.cpp and whisper.cpp. It needs ggml's private headers, and links nothing of it.
if get_option('ggml_source') == ''
  subdir_done()
endif

ggml_source = meson.project_source_root() / get_option('ggml_source')
ggml_flags = ['-isystem' + ggml_source / 'include', '-isystem' + ggml_source / 'src']
if not compiler.has_header_symbol('ggml-backend-impl.h', 'GGML_OP_FILL', args: ggml_flags)
  error(
    '-Dggml_source must name the directory ggml in the source of llama.cpp or whisper.cpp,',
    'with ggml 0.9.5 or later. It has src/ggml-backend-impl.h, which packages do not install.',
  )
endif
if compiler.has_member('struct ggml_cgraph', 'uid', prefix: '#include <ggml-impl.h>', args: ggml_flags)
  ggml_flags += '-DGRAPHS_HAVE_NUMBERS'
endif
if compiler.has_header_symbol('ggml.h', 'GGML_TENSOR_FLAG_COMPUTE', args: ggml_flags)
  ggml_flags += '-DGRAPHS_HAVE_BRANCHES'
endif
ggml_headers = declare_dependency(compile_args: ggml_flags)

shared_module(
  'ggml-clfuse',
  files(
    'buffer.c',
    'device.c',
    'entry.c',
    'graph/graph.c',
    'graph/growth.c',
    'graph/host.c',
    'graph/reader.c',
    'graph/regions.c',
    'host_buffer.c',
    'lower.c',
    'lowering/memory.c',
    'memory/queue.c',
    'memory/store.c',
    'memory/weights.c',
    'models.c',
    'operators/elementwise.c',
    'operators/experts.c',
    'operators/movement.c',
    'operators/products.c',
    'operators/rotary.c',
    'operators/rows.c',
    'outlook.c',
    'stream.c',
    'support.c',
  ),
  c_args: '-ffunction-sections',
  dependencies: [base, clfuse_static, ggml_headers, math, operator_lowering, session_layer],
  gnu_symbol_visibility: 'hidden',
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'backend.map',
    '-Wl,--no-undefined',
    '-Wl,--gc-sections', # unused functions of ggml's headers call into ggml
    '-Wl,-z,nodelete', # its devices stay open, with their threads
  ],
  install: true,
)

# It finds the plugin in clfuse/ beside itself, here as in an install.
run_command('ln', '-sfn', '../../abi/clfuse', meson.current_build_dir() / 'clfuse', check: true)
