fixture_plugins = [
  shared_module(
    'no_entry',
    'fixture_plugin.c',
    name_prefix: '',
    c_args: ['-DFLAW=good', '-Dclf_backend_entry=misspelt_entry'],
    include_directories: project_includes,
  ),
]
foreach flaw : [
  'good',
  'half_resizing',
  'newer_minor',
  'null_function',
  'null_table',
  'older_minor',
  'other_major',
  'short_table',
  'short_tensors',
  'tiny_table',
]
  fixture_plugins += shared_module(
    flaw,
    'fixture_plugin.c',
    name_prefix: '',
    c_args: '-DFLAW=' + flaw,
    include_directories: project_includes,
  )
endforeach
fixtures_argument = '-DFIXTURES="@0@"'.format(meson.current_build_dir())

# It warns of the categories that the file leaves out, and fails, but writes the locale.
run_command(
  'localedef',
  '--force',
  '--inputfile', files('comma.locale'),
  '--charmap', files('ascii.charmap'),
  meson.current_build_dir() / 'comma',
  check: false,
)

foreach name : ['discovery', 'dot', 'graphs', 'grouping', 'parameters', 'partition', 'rules']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      c_args: fixtures_argument,
      dependencies: [test_support, check],
    ),
    env: {'LOCPATH': meson.current_build_dir()},
    depends: [fixture_plugins, reference_plugin],
    suite: 'abi',
    timeout: 300,
  )
endforeach

# For test_compatibility.py.
executable(
  'old_host',
  'old_host.c',
  include_directories: 'frozen',
  dependencies: dynamic_loader,
)
# Linked with today's library, it gets today's answers. The test also links it as 1.0 did.
executable('old_rules', 'old_rules.c', include_directories: 'frozen', link_with: clfuse_library)

test(
  'memory',
  executable(
    'test_memory',
    'test_memory.c',
    objects: reference_plugin.extract_all_objects(recursive: false),
    c_args: fixtures_argument,
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=free',
    dependencies: [clfuse_static, check, unpooled_arena],
  ),
  suite: 'abi',
)

# The Python tests build these against an install. Here they get the project's warnings and linter.
executable('example_host', files('../../examples/host.c'), dependencies: clfuse_shared)
shared_module(
  'example_tiny',
  files('../../examples/tiny.c'),
  c_args: '-Wno-unused-parameter',
  dependencies: clfuse_shared,
)
