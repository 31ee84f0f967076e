# The programs that the pytest files in this folder run.

foreach name : ['gpu_basics']
  executable(name, 'programs' / name + '.c', dependencies: sim_dep)
endforeach

executable('routes', 'programs/routes.c', dependencies: [cuda_headers, libdl])
foreach name, runtime : {'uses_cudart12': sim_cudart12, 'uses_cudart13': sim_cudart13}
  shared_module(name, 'programs/uses_cudart.c', link_with: runtime,
                dependencies: [cuda_headers, libdl])
endforeach
executable(
  'private_runtime',
  'programs/private_runtime.c',
  link_with: shared_library('private_runtime', 'programs/private_runtime.c', c_args: '-DAS_LIBRARY'),
)
