# A small host and its sample networks. tests/faults uses them too.
plugin_test_host = declare_dependency(
  link_with: static_library(
    'plugin_test_host',
    files('expect.c', 'samples.c', 'rig.c'),
    c_args: '-DPLUGIN_PATH="@0@"'.format(opencl_plugin.full_path()),
    dependencies: [test_support, check, dynamic_loader],
  ),
  compile_args: '-DPLUGIN_PATH="@0@"'.format(opencl_plugin.full_path()),
  dependencies: [test_support, check, dynamic_loader, threads],
)

locale = []
locale_arguments = []
if import('fs').exists('/usr/share/i18n/locales/de_DE')
  locale = custom_target(
    output: 'de_DE',
    command: ['localedef', '--inputfile=de_DE', '--charmap=ISO-8859-1', '@OUTPUT@'],
  )
  locale_arguments = '-DLOCALE_DIRECTORY="@0@"'.format(meson.current_build_dir())
else
  warning('The decimal-comma test is left out: it needs the sources of the locale de_DE.')
endif

contract_sources = files('contract.c', 'handles.c', 'interop.c', 'options.c', 'partition.c', 'runs.c')
contract = executable('contract', contract_sources, dependencies: [plugin_test_host, opencl])
test(
  'plugin contract on rusticl',
  on_driver,
  args: ['rusticl', contract],
  suite: 'drivers',
  depends: [opencl_plugin, reference_plugin],
  timeout: 900,
)

foreach name, program : {
  'contract': contract,
  'lifetimes': executable(
    'lifetimes',
    'lifetimes.c',
    c_args: locale_arguments,
    dependencies: plugin_test_host,
  ),
  'cache': executable('cache', 'cache.c', dependencies: plugin_test_host),
}
  test(
    'plugin ' + name,
    program,
    suite: 'plugin',
    depends: [opencl_plugin, reference_plugin, locale],
    timeout: 900,
  )
endforeach
