project('libexif', 'c', version: '0.6.24', license: 'LGPL-2.1-or-later')

# What its configure script would write, without translations.
configure_file(output: 'config.h', configuration: {'GETTEXT_PACKAGE': '"libexif"', 'LOCALEDIR': '""'})
run_command('sh', '-c', 'echo "#include <stdint.h>" >libexif/_stdint.h', check: true)
sources = run_command('find', 'libexif', '-name', '*.c', check: true).stdout().split()

library = declare_dependency(
  link_with: static_library(
    'exif',
    sources,
    c_args: '-D_GNU_SOURCE',
    dependencies: meson.get_compiler('c').find_library('m'),
    override_options: ['warning_level=0', 'werror=false'],
  ),
  include_directories: include_directories('.', is_system: true),
  variables: {'includedir': meson.current_source_dir()},
)
