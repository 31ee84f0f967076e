project(
  'memweir',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments('-Wvla', '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes'),
  language: 'c',
)

threads = dependency('threads')
libdl = cc.find_library('dl', required: false)

subdir('src')
if get_option('tests')
  subdir('tests')
endif
