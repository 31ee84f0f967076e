project(
  'memweir',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu11',
    'warning_level=2',
    'buildtype=debugoptimized',
    'libdir=lib',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
# gcc 4.8, which old clusters have, lacks this and C11's atomics.
if not cc.has_argument('-fno-plt')
  error('this C compiler is too old. Name a newer one in CC, or install the wheel or the tarball.')
endif
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D__NO_STRING_INLINES', # before glibc 2.26, strcmp and its kin are macros otherwise
  cc.get_supported_arguments('-Wvla', '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes'),
  language: 'c',
)

if get_option('checks')
  add_project_arguments('-DMW_DEBUG=1', language: 'c')
endif

threads = dependency('threads')
libdl = cc.find_library('dl', required: false)

# Where the library is installed, and the ways between it and the launcher.
if get_option('wheel')
  # pip puts a wheel's data at the top of the prefix, and `pip install --target` drops lib/.
  library_folder = get_option('datadir') / 'libexec/memweir'
  library_from_launcher = '../libexec/memweir'
  launcher_from_library = '../../bin'
else
  library_folder = get_option('libdir')
  library_from_launcher = get_option('prefix') / library_folder
  if not get_option('bindir').startswith('/')
    library_from_launcher = library_folder
    foreach level : get_option('bindir').split('/')
      library_from_launcher = '..' / library_from_launcher
    endforeach
  endif
  launcher_from_library = get_option('prefix') / get_option('bindir')
  if not library_folder.startswith('/')
    launcher_from_library = get_option('bindir')
    foreach level : library_folder.split('/')
      launcher_from_library = '..' / launcher_from_library
    endforeach
  endif
endif

subdir('src')
if get_option('tests')
  subdir('tests')
endif
