sim_nvml = shared_library('nvidia-ml', 'nvml.c', soversion: '1', dependencies: sim_dep)
