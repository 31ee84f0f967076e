# The random programs of tests/process/test_gpu_differential.py.

executable('differential', files('blocks.c', 'episode.c', 'main.c', 'solo.c', 'steps.c'),
           include_directories: '../../include', dependencies: [sim_dep, libdl])
