# libclfuse. Hosts use clfuse_shared; plugins link clfuse_static in, with plugin_link_args.
abi_sources = files(
  'builder.c',
  'dot.c',
  'graph_draft.c',
  'grouping.c',
  'parameters.c',
  'partition.c',
  'plugin_file.c',
  'registry.c',
  'rules/elementwise.c',
  'rules/fields.c',
  'rules/graphs.c',
  'rules/infos.c',
  'rules/layer_types.c',
  'rules/layers.c',
  'rules/movement.c',
  'rules/reductions.c',
  'rules/spatial.c',
  'rules/symbols.c',
  'subgraph.c',
)
dynamic_loader = dependency('dl')

clfuse_archive = static_library(
  'clfuse_static',
  abi_sources,
  dependencies: [base, dynamic_loader],
  gnu_symbol_visibility: 'hidden',
)
clfuse_static = declare_dependency(link_with: clfuse_archive, dependencies: [base, dynamic_loader])

abi_numbers = []
foreach name : ['CLF_ABI_MAJOR', 'CLF_ABI_MINOR']
  abi_numbers += compiler.get_define(
    name,
    prefix: '#include <clfuse/types.h>',
    include_directories: project_includes,
  )
endforeach
abi_version = '.'.join(abi_numbers)

clfuse_library = shared_library(
  'clfuse',
  'first_minor.c',
  objects: clfuse_archive.extract_all_objects(recursive: false),
  dependencies: [base, dynamic_loader],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libclfuse.map',
  link_depends: 'libclfuse.map',
  version: abi_version + '.0',
  install: not wheel,
)
clfuse_shared = declare_dependency(link_with: clfuse_library, include_directories: project_includes)

# A driver's threads may outlive a backend, so a plugin's code is never unmapped.
plugin_link_args = [
  '-Wl,--version-script=' + meson.current_source_dir() / 'plugin.map',
  '-Wl,-z,nodelete',
]

# The registry looks for plugins in clfuse/ beside the library. In the build tree that holds links.
plugin_install_dir = library_install_dir / 'clfuse'
run_command('mkdir', '-p', meson.current_build_dir() / 'clfuse', check: true)
run_command(
  'ln',
  '-sf',
  '../../plugin/clfuse_opencl_backend.so',
  '../../host-stub/reference/clfuse_reference_backend.so',
  meson.current_build_dir() / 'clfuse',
  check: true,
)

if wheel
  subdir_done()
endif
install_subdir('include/clfuse', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  clfuse_library,
  name: 'clfuse',
  version: abi_version,
  description: 'Build graphs of layers, and find and load clfuse backends',
  # So that a host runs from any prefix, with no LD_LIBRARY_PATH.
  libraries: '-Wl,-rpath,${libdir}',
  variables: {'plugindir': '${libdir}/clfuse'},
)
