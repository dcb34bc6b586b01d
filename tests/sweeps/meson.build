sweep = executable('sweep', 'sweep.c', link_with: sweep_families, dependencies: test_support)

# Each run takes another round of cases, so that together they reach every operation. Resizing
# builds no more programs, so one run of each schedule does it, but for the slowest to run.
sweep_runs = [
  ['cache', 'fp32', ['--resize']],
  ['cache', 'fp16', []],
  ['registers', 'fp32', []],
  ['registers', 'fp16', ['--resize']],
  ['local', 'fp32', ['--resize']],
  ['local', 'fp16', []],
  ['mma-emulated', 'fp16', ['--family', 'contractions']],
  ['mma-emulated', 'tf32', ['--family', 'contractions', '--resize']],
  ['wgmma-emulated', 'fp16', ['--family', 'contractions']],
  ['mma', 'fp32', []],
  ['mma', 'fp16', ['--resize']],
  ['wgmma', 'tf32', ['--resize']],
  ['wgmma', 'fp16', []],
  ['xmx-emulated', 'fp16', ['--family', 'contractions']],
  ['wmma-emulated', 'fp16', ['--family', 'contractions']],
  ['turing', 'fp16', ['--resize']],
  ['xmx', 'fp16', ['--resize']],
  ['wmma', 'fp16', ['--resize']],
]
round = 0
foreach run : sweep_runs
  # Every other run draws its tilings, since the cost model favours only a few.
  tilings = round.is_even() ? ['--option', 'tiling_seed=@0@'.format(round + 1)] : []
  name = 'sweep-@0@-@1@'.format(run[0], run[1])
  common = {
    'args': ['--schedule', run[0], '--precision', run[1], '--round', round.to_string(), run[2]]
    + tilings,
    'depends': [opencl_plugin, reference_plugin],
    'priority': 50,
    'timeout': 0,
  }
  if run[0] in ['cache', 'mma', 'wgmma', 'turing', 'xmx', 'wmma']
    test(name, sweep, suite: 'sweeps', kwargs: common)
  else
    test(name, sweep, suite: 'sweeps', env: unoptimised, kwargs: common)
    test(name + '-optimised', sweep, suite: 'slow', kwargs: common)
  endif
  round += 1
endforeach

test(
  'sweep-unfused',
  sweep,
  args: ['--family', 'graph', '--option', 'fusion=off'],
  depends: [opencl_plugin, reference_plugin],
  suite: 'sweeps',
  timeout: 0,
)

test(
  'sweep-winograd',
  sweep,
  args: ['--family', 'wide-convolution', '--schedule', 'cache', '--cases', '4']
  + ['--option', 'winograd=on'],
  depends: [opencl_plugin, reference_plugin],
  suite: 'sweeps',
  timeout: 0,
)

test(
  'sweep-images',
  sweep,
  args: ['--family', 'convolution', '--schedule', 'registers', '--option', 'features=images'],
  env: unoptimised,
  depends: [opencl_plugin, reference_plugin],
  suite: 'sweeps',
  timeout: 0,
)

foreach schedule : ['mma-emulated', 'wgmma']
  test(
    'sweep-stem-' + schedule,
    sweep,
    args: ['--family', 'stem', '--size', 'large', '--cases', '1']
    + ['--schedule', schedule, '--precision', 'fp16'],
    depends: [opencl_plugin, reference_plugin],
    suite: 'sweeps',
    timeout: 0,
  )
endforeach

# A row of several tiles needs as many threads. These cases also split their sums, and have more
# work-groups than threads.
waiting_runs = [
  ['mma-emulated', '4', '0', '2', ['--resize']],
  ['wgmma-emulated', '3', '4', '3', []],
]
foreach run : waiting_runs
  test(
    'sweep-waiting-tiles-' + run[0],
    sweep,
    args: ['--family', 'odd-rows', '--schedule', run[0], '--precision', 'fp16', '--cases', '1']
    + ['--seed', run[1], '--first', run[2], '--option', 'tiling_seed=' + run[3]]
    + run[4],
    env: {
      'POCL_EXTRA_BUILD_FLAGS': '-cl-opt-disable',
      'POCL_MAX_PTHREAD_COUNT': '8',
      'POCL_CPU_MAX_CU_COUNT': '8',
    },
    depends: [opencl_plugin, reference_plugin],
    suite: 'sweeps',
    timeout: 300,
  )
endforeach

# A CPU has several paths of its own for each of these.
cpu_runs = [['dilated', '4'], ['planes', '16'], ['large-transpose', '4'], ['long-normalization', '3']]
foreach run : cpu_runs
  test(
    'sweep-cpu-' + run[0],
    sweep,
    args: ['--family', run[0], '--cases', run[1], '--schedule', 'cache', '--resize'],
    depends: [opencl_plugin, reference_plugin],
    suite: 'sweeps',
    timeout: 0,
  )
endforeach

# The rounds above reach only the first formats of blocks.
foreach run : [['blocks', 'cache', '19'], ['block-product', 'local', '5']]
  test(
    'sweep-formats-' + run[0],
    sweep,
    args: ['--family', run[0], '--schedule', run[1], '--first', '9', '--cases', run[2]],
    env: run[1] == 'cache' ? {} : unoptimised,
    depends: [opencl_plugin, reference_plugin],
    suite: 'sweeps',
    timeout: 0,
  )
endforeach

# Attention splits its keys only on a device with many compute units, which for PoCL are threads.
foreach run : [['local', 'fp32'], ['mma-emulated', 'fp16']]
  test(
    'sweep-split-keys-' + run[0],
    sweep,
    args: ['--family', 'decoding', '--schedule', run[0], '--precision', run[1]]
    + ['--first', '12', '--cases', '2'],
    env: unoptimised + {'POCL_MAX_PTHREAD_COUNT': '16'},
    depends: [opencl_plugin, reference_plugin],
    suite: 'sweeps',
    timeout: 0,
  )
endforeach

# Planning costs so little that it gets many more cases.
foreach schedule : ['cache', 'local', 'wgmma-emulated', 'xmx-emulated']
  test(
    'sweep-plans-' + schedule,
    sweep,
    args: ['--schedule', schedule, '--precision', 'fp16', '--plan-only', '--cases', '50']
    + (schedule == 'local' ? ['--resize'] : []),
    depends: [opencl_plugin, reference_plugin],
    suite: 'sweeps',
    timeout: 0,
  )
endforeach

foreach schedule : ['cache', 'registers', 'local', 'mma-emulated', 'wgmma-emulated']
  test(
    'sweep-oclgrind-' + schedule,
    find_program('under_oclgrind.sh'),
    args: [sweep, '--schedule', schedule, '--precision', 'fp16', '--size', 'tiny', '--cases', '2'],
    depends: [opencl_plugin, reference_plugin],
    suite: 'drivers',
    timeout: 0,
  )
endforeach

on_driver = find_program('on_driver.sh')
test(
  'sweep on rusticl',
  on_driver,
  args: ['rusticl', sweep],
  depends: [opencl_plugin, reference_plugin],
  suite: 'drivers',
  timeout: 0,
)

# Intel's CPU runtime has real sub-groups, and Khronos' dot products.
foreach size : ['8', '16', '32', '64']
  test(
    'sweep in sub-groups of ' + size,
    on_driver,
    args: ['intel', sweep, '--schedule', 'local', '--round', size]
    + ['--option', 'features=dots,images subgroup_size=' + size],
    depends: [opencl_plugin, reference_plugin],
    suite: 'slow',
    timeout: 0,
  )
endforeach
