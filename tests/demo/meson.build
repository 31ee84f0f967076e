executable('shared_gpu', 'shared_gpu.c', dependencies: [sim_dep], link_with: sim_cudart13)
