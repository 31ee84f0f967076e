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

# conda's compiler adds a search path of its own, which as DT_RPATH would beat LD_LIBRARY_PATH.
add_project_link_arguments('-Wl,--enable-new-dtags', language: 'c')

if get_option('checks')
  add_project_arguments('-DMW_DEBUG=1', language: 'c')
endif

threads = dependency('threads')
libdl = cc.find_library('dl', required: false)

# pkg-config knows only jemalloc's shared library, so the compiler is asked for the archive.
fs = import('fs')
jemalloc_archive = get_option('jemalloc_archive')
is_fallback_forced = get_option('wrap_mode') == 'forcefallback'
if jemalloc_archive != '' and not fs.is_file(jemalloc_archive)
  error('-Djemalloc_archive: there is no file', jemalloc_archive)
elif jemalloc_archive == '' and not is_fallback_forced
  asked = run_command(cc.cmd_array(), '-print-file-name=libjemalloc_pic.a', check: false)
  foreach found : [asked.stdout().strip(), '/usr/local/lib/libjemalloc_pic.a']
    # Version 5 with no prefix, and for no newer a glibc than the compiler's.
    if fs.is_file(found) and cc.links(
      'extern char je_opt_retain; void *mallocx(unsigned long, int);\n' +
      'int main(void) { return mallocx(1, 0) != &je_opt_retain; }',
      args: [found, '-lm'],
      dependencies: [threads, libdl],
      name: found,
    )
      jemalloc_archive = found
      break
    endif
  endforeach
endif
if jemalloc_archive == ''
  wrap = subproject('jemalloc', required: false)
  if not wrap.found()
    error('jemalloc 5 is not installed, and its source could not be fetched.',
          'Copy jemalloc-5.3.0.tar.bz2 into subprojects/packagecache, or install the sdist, the',
          'wheel or the tarball, which need no network. See docs/install.md.')
  endif
  jemalloc_archive = wrap.get_variable('archive')
endif

# The sdist holds jemalloc, whichever one this build uses.
meson.add_dist_script(
  'scripts/lib/add-to-dist.sh', meson.project_source_root(), find_program('meson'),
)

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
