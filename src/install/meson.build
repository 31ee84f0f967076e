# What is installed besides the launcher and the library. Nothing holds the prefix, so that an
# installed tree may move.

if get_option('wheel')
  shared_folder = get_option('datadir') / 'share'
  man_folder = shared_folder / 'man'
  header_folder = get_option('datadir') / 'include'
else
  shared_folder = get_option('datadir')
  man_folder = get_option('mandir')
  header_folder = get_option('includedir')
endif

install_data('../../include/memweir.h', install_dir: header_folder)
install_data('../../LICENSE', install_dir: shared_folder / 'doc/memweir')
install_data('memweir.1', install_dir: man_folder / 'man1')
install_data(
  'completion.bash',
  rename: 'memweir',
  install_dir: shared_folder / 'bash-completion/completions',
)

if get_option('wheel')
  subdir_done()
endif

# It has no Libs, because programs look the functions up and do not link to them.
import('pkgconfig').generate(
  name: 'memweir',
  description: 'The interface for programs that run under memweir',
  variables: {'preload': '${libdir}/libmemweir.so'},
)

module_folder = shared_folder / 'modulefiles/memweir'
launcher_from_module = get_option('prefix') / get_option('bindir')
if not module_folder.startswith('/')
  launcher_from_module = get_option('bindir')
  foreach level : module_folder.split('/')
    launcher_from_module = '..' / launcher_from_module
  endforeach
endif
configure_file(
  input: 'modulefile.in',
  output: meson.project_version(),
  configuration: {'BIN': launcher_from_module},
  install_dir: module_folder,
)
