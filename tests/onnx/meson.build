test(
  'onnx',
  executable(
    'test_onnx',
    files('main.c', 'model.c', 'plan_cache.c', 'reader.c'),
    dependencies: [check, clfuse_shared, onnx_importer, session_layer],
  ),
  depends: reference_plugin,
)

# For the Python tests here.
executable('describe', 'describe.c', dependencies: [clfuse_shared, onnx_importer, session_layer])
