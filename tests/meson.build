criterion = dependency('criterion')
cuda_headers = declare_dependency(compile_args: ['-isystem', get_option('cuda_include')])

subdir('sim')
