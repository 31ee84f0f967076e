src_include = include_directories('.', '../include')
version_argument = '-DMW_VERSION="@0@"'.format(meson.project_version())

foreach folder : ['base', 'arena', 'record', 'verdict', 'stack', 'journal', 'board', 'tensors',
                  'modules', 'host', 'gpu', 'interpose']
  subdir(folder)
endforeach

# What the tool needs too.
format_sources = record_sources + verdict_sources

report_sources = files(
  'tool/common.c', 'tool/escape.c', 'tool/json.c',
  'tool/report/as_html.c', 'tool/report/as_json.c', 'tool/report/as_perfetto.c',
  'tool/report/as_text.c', 'tool/report/charts.c', 'tool/report/featured.c',
  'tool/report/findings.c', 'tool/report/load.c', 'tool/report/member.c', 'tool/report/ranks.c',
  'tool/report/runs.c', 'tool/report/tensors_html.c', 'tool/report/words.c',
)
report_sources += custom_target(
  input: ['tool/embed.sh', 'tool/report/page.css'],
  output: 'page_style.c',
  command: ['sh', '@INPUT0@', 'mw_page_style', '@INPUT1@', '@OUTPUT@'],
)

tool_sources = report_sources + files(
  'tool/doctor/arena.c', 'tool/doctor/child.c', 'tool/doctor/command.c', 'tool/doctor/driver.c',
  'tool/doctor/exam.c', 'tool/doctor/gpu.c', 'tool/doctor/library.c', 'tool/doctor/output.c',
  'tool/doctor/probe.c', 'tool/doctor/self_test.c', 'tool/doctor/surroundings.c',
  'tool/doctor/tensors.c', 'tool/doctor/variables.c',
  'tool/launch.c', 'tool/library.c', 'tool/lost_variables.c', 'tool/main.c', 'tool/program.c',
  'tool/settings.c', 'tool/subcommands.c', 'tool/tunables.c',
  'tool/report/command.c',
  'tool/top/command.c', 'tool/top/processes.c', 'tool/top/screen.c',
  'tool/watch/command.c', 'tool/watch/members.c',
)

# Without its constructor, jemalloc starts only if memweir uses it.
jemalloc = custom_target(
  input: [jemalloc_archive, 'host/heap/jemalloc.symbols'],
  output: 'libjemalloc_renamed.a',
  command: [
    find_program('objcopy'),
    '--redefine-syms=@INPUT1@',
    '--remove-section=.init_array',
    '@INPUT0@',
    '@OUTPUT@',
  ],
)

# See modules/module_image.h.
standin = shared_module(
  'image-jemalloc',
  'modules/jemalloc_standin_library.c',
  link_args: ['-nostdlib', '-s', '-Wl,-z,norelro,-z,noexecstack,-soname,libjemalloc.so.2'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
image = custom_target(
  input: ['modules/embed.sh', standin],
  output: 'jemalloc_image.c',
  command: ['sh', '@INPUT0@', 'mw_jemalloc_image', '@INPUT1@', '@OUTPUT@'],
)

exports = meson.current_source_dir() / 'interpose/exports.map'
libmemweir = shared_library(
  'memweir',
  base_sources + arena_sources + format_sources + stack_sources + journal_sources,
  board_sources + tensors_sources + modules_sources + host_sources + gpu_sources + interpose_sources,
  image,
  jemalloc,
  include_directories: src_include,
  c_args: [version_argument, '-fno-builtin-malloc', '-fno-builtin-calloc', '-fno-plt', '-fno-tree-slp-vectorize'],
  gnu_symbol_visibility: 'hidden',
  dependencies: [threads, libdl],
  link_args: [
    '-static-libgcc',
    '-Wl,--wrap=_Unwind_Find_FDE', # see stack/native.c
    '-Wl,--version-script=' + exports,
    '-Wl,-Bsymbolic-functions,--gc-sections',
    '-Wl,-z,defs,-z,now,-z,relro,-z,nodelete,-z,initfirst',
  ],
  link_depends: exports,
  install: true,
  install_dir: library_folder,
)

configure_file(
  output: 'layout.h',
  configuration: {
    'MW_LIBRARY_FOLDER': '"@0@"'.format(library_from_launcher),
    'MW_LAUNCHER_FOLDER': '"@0@"'.format(launcher_from_library),
  },
)

memweir = executable(
  'memweir',
  base_sources + format_sources + board_sources + files('stack/demangle.c') + tool_sources,
  include_directories: src_include,
  c_args: version_argument,
  dependencies: [threads, libdl],
  install: true,
)

subdir('install')
