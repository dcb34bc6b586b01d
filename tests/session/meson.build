test(
  'session memory',
  executable('test_memory', 'test_memory.c', dependencies: [check, clfuse_shared, session_layer]),
  depends: reference_plugin,
)
