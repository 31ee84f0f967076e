# jemalloc's own configure writes the headers, and Meson compiles, so make is not needed.
project('jemalloc', 'c', version: '5.3.0', license: 'BSD-2-Clause')

# configure would measure the machine that builds. jemalloc runs on pages up to this size.
page_bits = host_machine.cpu_family() == 'x86_64' ? 12 : 16
configured = custom_target(
  output: 'configured.h',
  command: [
    'sh', files('write-headers.sh'), meson.current_source_dir(), meson.current_build_dir(),
    host_machine.cpu_family(), page_bits.to_string(), meson.get_compiler('c').cmd_array(),
  ],
  env: {'AR': find_program('ar').full_path(), 'NM': find_program('nm').full_path()},
)

# zone.c is for macOS.
listing = run_command('sh', '-c', 'ls src/*.c | grep -vx src/zone.c', check: true)
objects = static_library(
  'objects',
  listing.stdout().split(),
  configured,
  include_directories: 'include',
  c_args: [
    '-w',
    '-fno-lto', # objcopy renames nothing in bytecode
    '-I' + meson.current_build_dir() / 'include',
    '-D_GNU_SOURCE',
    '-D_REENTRANT',
    # Upstream compiles twice to prefix its hidden names. memweir uses one of them.
    '-DJEMALLOC_NO_PRIVATE_NAMESPACE',
    '-Dopt_retain=je_opt_retain',
  ],
  gnu_symbol_visibility: 'hidden',
  override_options: ['debug=false'],
).extract_all_objects(recursive: false)

# Meson's own archive is thin, which objcopy cannot read.
archive = custom_target(
  input: objects,
  output: 'libjemalloc_pic.a',
  command: [find_program('ar'), 'rcs', '@OUTPUT@', '@INPUT@'],
)
