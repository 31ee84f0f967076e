# Only khash.h and kvec.h are used. Both are under the MIT licence.
project('bwa', version: '0.7.18')

# Criterion names a table's structure, as later versions of khash.h let it.
configure_file(
  input: 'khash.h',
  output: 'khash.h',
  command: ['sed', 's/typedef struct {/typedef struct kh_##name##_s {/', '@INPUT@'],
  capture: true,
)
klib = declare_dependency(include_directories: '.')
