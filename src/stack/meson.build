stack_sources = files(
  'demangle.c', 'native.c', 'place.c', 'python.c', 'python_objects.c', 'python_roles.c',
)
