foreach name : ['backend', 'convolution', 'resizing']
  test(
    'reference_' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [test_support, check]),
    depends: reference_plugin,
    suite: 'reference',
    timeout: 300,
  )
endforeach

# test_blocks.py runs it.
executable('recode_blocks', 'recode_blocks.c', dependencies: test_support)
