huge_tensors = executable('huge_tensors', 'huge_tensors.c', dependencies: test_support)
foreach name, arguments : {'huge tensors': [], 'huge tensors in miniature': ['300']}
  test(name, huge_tensors, args: arguments, depends: opencl_plugin, suite: 'limits', timeout: 600)
endforeach

test(
  'planning',
  executable('planning', 'planning.c', dependencies: test_support),
  args: '200',
  depends: opencl_plugin,
  suite: 'limits',
  timeout: 300,
)
