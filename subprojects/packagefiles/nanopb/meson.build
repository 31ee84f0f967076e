project('nanopb', 'c', version: '0.4.9.1', license: 'Zlib')

as_criterion_needs = ['-DPB_ENABLE_MALLOC=1', '-DPB_NO_PACKED_STRUCTS=1']
nanopb = declare_dependency(
  compile_args: as_criterion_needs,
  include_directories: '.',
  link_with: static_library(
    'nanopb', 'pb_common.c', 'pb_decode.c', 'pb_encode.c', c_args: ['-w', as_criterion_needs],
  ),
)
