modules_sources = files(
  'cxx_runtime.c', 'jemalloc_standin.c', 'module_closure.c', 'module_image.c', 'module_search.c',
  'rebind.c',
)
