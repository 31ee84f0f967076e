modules_sources = files(
  'cxx_choice.c', 'cxx_copies.c', 'cxx_names.c', 'cxx_runtime.c', 'cxx_strings.c',
  'deep_binding.c',
  'jemalloc_standin.c', 'module_closure.c', 'module_image.c', 'module_search.c',
  'rebind.c', 'references.c', 'unique_tables.c',
)
