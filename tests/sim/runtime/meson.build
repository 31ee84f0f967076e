# Stand-ins for libcudart and cuBLAS. As in NVIDIA's libraries, the soname is the symbol version.

cudart_sources = files(
  'device.c',
  'driver.c',
  'errors.c',
  'kernels.c',
  'memory.c',
  'properties.c',
  'streams.c',
  'unsupported.c',
)

version_scripts = {}
foreach name : ['libcudart', 'libcublas', 'libcublasLt']
  foreach soname : [name + '.so.12', name + '.so.13']
    map = soname + '.map'
    configure_file(input: 'exports.map.in', output: map, configuration: {'SONAME': soname})
    version_scripts += {soname: '-Wl,--version-script=' + meson.current_build_dir() / map}
  endforeach
endforeach

stand_in = {
  'gnu_symbol_visibility': 'hidden',
  'dependencies': [
    cuda_headers,
    threads,
    libdl,
    # The prototypes are in NVIDIA's runtime headers, which the build does not ask for.
    declare_dependency(compile_args: ['-Wno-missing-prototypes', '-Wno-unused-parameter']),
  ],
}

sim_cudart12 = shared_library(
  'cudart',
  cudart_sources,
  soversion: '12',
  c_args: '-DRUNTIME_VERSION=12080',
  link_args: version_scripts['libcudart.so.12'],
  kwargs: stand_in,
)
# Two targets in one folder cannot share a name, so this one spells out its file name.
sim_cudart13 = shared_library(
  'cudart.so',
  cudart_sources,
  name_suffix: '13',
  c_args: '-DRUNTIME_VERSION=13000',
  link_args: version_scripts['libcudart.so.13'],
  kwargs: stand_in,
)

foreach name, source : {'cublas': 'cublas.c', 'cublasLt': 'cublas_lt.c'}
  shared_library(
    name,
    source,
    soversion: '12',
    link_args: version_scripts['lib' + name + '.so.12'],
    link_with: sim_cudart12,
    kwargs: stand_in,
  )
  shared_library(
    name + '.so',
    source,
    name_suffix: '13',
    link_args: version_scripts['lib' + name + '.so.13'],
    link_with: sim_cudart13,
    kwargs: stand_in,
  )
endforeach

foreach name, runtime : {'cudart12': sim_cudart12, 'cudart13': sim_cudart13}
  program = executable(
    'test_' + name,
    'test_runtime.c',
    link_with: runtime,
    dependencies: [criterion, sim_dep],
  )
  test('stand-in ' + name, program)
endforeach
