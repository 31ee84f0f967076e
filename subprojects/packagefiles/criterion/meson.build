# Upstream's build needs CMake, git and protoc. This one leaves out diffs, theories and translations.
project('criterion', 'c', version: '2.4.1', license: 'MIT')

config = {'package': 'criterion', 'version': 'v2.4.1', 'localedir': ''}
config += {'NN_H': '<src/nn.h>', 'NN_REQREP_H': '<src/reqrep.h>'}
foreach feature : ['CLOCK_GETTIME', 'CLOCK_MONOTONIC_RAW', 'FOPENCOOKIE', 'GETCWD', 'ISATTY',
                   'NL_LANGINFO', 'OPEN_MEMSTREAM', 'PTHREADS', 'STRTOK_R']
  config += {'HAVE_' + feature: 1}
endforeach
configure_file(input: 'src/config.h.in', output: 'config.h', configuration: config)

listing = run_command(
  'find', 'src', '-name', '*.c', '!', '-name', 'diff.c', '!', '-name', 'theories.c',
  '!', '-name', 'section-*',
  check: true,
)
boxfort = subproject(
  'boxfort',
  default_options: ['samples=false', 'tests=false', 'warning_level=0', 'werror=false'],
)
library = shared_library(
  'criterion',
  listing.stdout().split(),
  include_directories: ['include', 'src', 'dependencies/valgrind/include'],
  c_args: [
    '-w', '-fexceptions', '-D_GNU_SOURCE', '-DCRITERION_BUILDING_DLL=1',
    # This BoxFort does not try a second debugger.
    '-DBXF_DBG_ENABLE_FALLBACK(debugger)=(debugger)', '-DBXF_DBG_GET_DEBUGGER(debugger)=(debugger)',
  ],
  gnu_symbol_visibility: 'hidden',
  dependencies: [
    boxfort.get_variable('boxfort'),
    subproject('bwa').get_variable('klib'),
    subproject('nanomsg').get_variable('nanomsg'),
    subproject('nanopb').get_variable('nanopb'),
    meson.get_compiler('c').find_library('dl'),
  ],
)
criterion = declare_dependency(
  include_directories: include_directories('include', is_system: true),
  link_with: library,
)
