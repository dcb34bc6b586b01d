project('xxhash', version: '0.8.3', license: 'BSD-2-Clause')

# clfuse compiles xxHash in from its header.
headers = declare_dependency(
  include_directories: include_directories('.', is_system: true),
  variables: {'includedir': meson.current_source_dir()},
)
