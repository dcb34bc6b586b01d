foreach name : ['base', 'overlay']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [base, check]), timeout: 300)
endforeach
