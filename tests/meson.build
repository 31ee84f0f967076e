criterion = dependency('criterion')
cuda_headers = declare_dependency(compile_args: ['-isystem', get_option('test_cuda_include')])

subdir('sim')
subdir('unit')
subdir('process')
subdir('demo')
subdir('differential')
