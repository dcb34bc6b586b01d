project('protobuf-c', 'c', version: '1.5.2', license: 'BSD-2-Clause')

# The run-time library alone: the schema compiler would need all of Protocol Buffers.
runtime = declare_dependency(
  link_with: static_library(
    'protobuf-c',
    'protobuf-c/protobuf-c.c',
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: include_directories('.', is_system: true),
  variables: {'includedir': meson.current_source_dir()},
)
