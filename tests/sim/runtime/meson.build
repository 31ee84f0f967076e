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

# variable, library, major version, sources, C arguments, the stand-ins that it links
stand_ins = [
  ['sim_cudart12', 'cudart', '12', cudart_sources, ['-DRUNTIME_VERSION=12080'], []],
  ['sim_cudart13', 'cudart', '13', cudart_sources, ['-DRUNTIME_VERSION=13000'], []],
  ['sim_cublas', 'cublas', '12', files('cublas.c'), [], ['sim_cudart12']],
  ['sim_cublas_lt', 'cublasLt', '12', files('cublas_lt.c'), [], ['sim_cudart12']],
]

foreach stand_in : stand_ins
  soname = 'lib@0@.so.@1@'.format(stand_in[1], stand_in[2])
  exports = configure_file(
    input: 'exports.map.in',
    output: soname + '.map',
    configuration: {'SONAME': soname},
  )
  needed = []
  foreach variable : stand_in[5]
    needed += get_variable(variable)
  endforeach
  # The version goes in the suffix: with soversion, both runtimes would claim libcudart.so.
  library = shared_library(
    stand_in[1] + '.so',
    stand_in[3],
    name_suffix: stand_in[2],
    # The prototypes are in NVIDIA's runtime headers, which the build does not ask for.
    c_args: [stand_in[4], '-Wno-missing-prototypes', '-Wno-unused-parameter'],
    dependencies: [cuda_headers, threads, libdl],
    gnu_symbol_visibility: 'hidden',
    link_args: ['-Wl,--version-script=' + meson.current_build_dir() / soname + '.map'],
    link_depends: exports,
    link_with: needed,
  )
  set_variable(stand_in[0], library)
endforeach
