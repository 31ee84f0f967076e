# The system's may need a newer glibc than the compiler's, as in a conda environment.
criterion = dependency('criterion', version: '>= 2.4', method: 'pkg-config', required: false)
if is_fallback_forced or not criterion.found() or not cc.links(
  '#include <criterion/criterion.h>\nTest(it, links) {}',
  dependencies: criterion,
  name: 'Criterion',
)
  criterion = subproject('criterion').get_variable('criterion')
endif

cuda_headers = declare_dependency(compile_args: ['-isystem', get_option('test_cuda_include')])

subdir('sim')
subdir('unit')
subdir('process')
subdir('demo')
subdir('differential')
