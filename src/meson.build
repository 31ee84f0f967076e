src_include = include_directories('.', '../include')
version_argument = '-DMW_VERSION="@0@"'.format(meson.project_version())

base_sources = files(
  'base/bits.c',
  'base/cgroup.c',
  'base/elf_file.c',
  'base/fork_guard.c',
  'base/job.c',
  'base/loader.c',
  'base/lock.c',
  'base/message.c',
  'base/objects.c',
  'base/options.c',
  'base/process.c',
  'base/quantity.c',
  'base/signals.c',
  'base/system.c',
  'base/table.c',
  'base/text.c',
  'base/torch.c',
  'base/turns.c',
)

# What the tool needs too.
format_sources = files(
  'record/advice.c',
  'record/cause.c',
  'record/codec.c',
  'record/record.c',
  'record/verdict.c',
)

site_sources = files(
  'record/demangle.c',
  'record/native.c',
  'record/python.c',
  'record/python_roles.c',
  'record/site_table.c',
  'record/sites.c',
  'record/symbols.c',
)

record_sources = format_sources + site_sources + files(
  'record/live.c',
  'record/own.c',
  'record/recorder.c',
  'record/store.c',
  'record/trend.c',
)

arena_sources = files(
  'arena/arena.c',
  'arena/bias.c',
  'arena/budget.c',
  'arena/evict.c',
  'arena/idle.c',
  'arena/ledger.c',
  'arena/packed.c',
  'arena/packed_pages.c',
  'arena/packed_trim.c',
  'arena/packed_verify.c',
  'arena/ranges.c',
  'arena/verify.c',
)

host_sources = files(
  'host/bad_free.c',
  'host/cache.c',
  'host/choice.c',
  'host/cxx_runtime.c',
  'host/depot.c',
  'host/extended.c',
  'host/foreign.c',
  'host/heap.c',
  'host/host.c',
  'host/huge_pages.c',
  'host/jemalloc_standin.c',
  'host/jemalloc_system.c',
  'host/large.c',
  'host/marks.c',
  'host/module_closure.c',
  'host/module_image.c',
  'host/module_search.c',
  'host/owner.c',
  'host/pages.c',
  'host/purger.c',
  'host/rebind.c',
  'host/tuning.c',
  'host/usage.c',
)

gpu_sources = files(
  'gpu/account.c',
  'gpu/alloc.c',
  'gpu/arrays.c',
  'gpu/capture.c',
  'gpu/context.c',
  'gpu/driver.c',
  'gpu/failure.c',
  'gpu/free.c',
  'gpu/free_packed.c',
  'gpu/gate.c',
  'gpu/gpu.c',
  'gpu/lifecycle.c',
  'gpu/limit.c',
  'gpu/mapping.c',
  'gpu/neighbours.c',
  'gpu/nvml.c',
  'gpu/order.c',
  'gpu/outside.c',
  'gpu/physical.c',
  'gpu/pinned.c',
  'gpu/pitched.c',
  'gpu/pointers.c',
  'gpu/pools.c',
  'gpu/pressure.c',
  'gpu/rescue.c',
  'gpu/reserve.c',
  'gpu/room.c',
  'gpu/routes.c',
  'gpu/runtime.c',
  'gpu/sharing.c',
  'gpu/snapshot.c',
  'gpu/spill.c',
  'gpu/timer.c',
  'gpu/upstream.c',
  'gpu/work.c',
)

interpose_sources = files(
  'interpose/api.c',
  'interpose/driver.c',
  'interpose/loader.c',
  'interpose/mallinfo.c',
  'interpose/malloc.c',
  'interpose/mallocx.c',
  'interpose/namespaces.c',
  'interpose/process.c',
  'interpose/runtime.c',
  'interpose/sanitizer.c',
  'interpose/signals.c',
  'interpose/trampolines.S',
)

report_sources = files(
  'tool/common.c',
  'tool/escape.c',
  'tool/json.c',
  'tool/report/as_html.c',
  'tool/report/as_json.c',
  'tool/report/as_perfetto.c',
  'tool/report/as_text.c',
  'tool/report/charts.c',
  'tool/report/featured.c',
  'tool/report/findings.c',
  'tool/report/load.c',
  'tool/report/member.c',
  'tool/report/ranks.c',
  'tool/report/runs.c',
  'tool/report/words.c',
)
report_sources += custom_target(
  input: ['tool/embed.sh', 'tool/report/page.css'],
  output: 'page_style.c',
  command: ['sh', '@INPUT0@', 'mw_page_style', '@INPUT1@', '@OUTPUT@'],
)

tool_sources = report_sources + files(
  'tool/doctor/arena.c',
  'tool/doctor/child.c',
  'tool/doctor/command.c',
  'tool/doctor/driver.c',
  'tool/doctor/exam.c',
  'tool/doctor/gpu.c',
  'tool/doctor/library.c',
  'tool/doctor/output.c',
  'tool/doctor/probe.c',
  'tool/doctor/self_test.c',
  'tool/doctor/surroundings.c',
  'tool/doctor/variables.c',
  'tool/launch.c',
  'tool/library.c',
  'tool/lost_variables.c',
  'tool/main.c',
  'tool/program.c',
  'tool/report/command.c',
  'tool/settings.c',
  'tool/subcommands.c',
  'tool/top/command.c',
  'tool/top/processes.c',
  'tool/top/screen.c',
)

jemalloc_archive = get_option('jemalloc_archive')
if jemalloc_archive == ''
  may_fetch = not meson.is_cross_build() and get_option('wrap_mode') != 'nodownload'
  found = run_command(
    'sh',
    meson.project_source_root() / 'scripts/lib/jemalloc-archive.sh',
    may_fetch ? '--fetch' : '--no-fetch',
    cc.cmd_array(),
    check: false,
  )
  if found.returncode() != 0
    error(found.stderr().strip())
  endif
  jemalloc_archive = found.stdout().strip()
elif not import('fs').is_file(jemalloc_archive)
  error('-Djemalloc_archive: there is no file', jemalloc_archive)
endif

# Without its constructor, jemalloc starts only if memweir uses it.
jemalloc = custom_target(
  input: [jemalloc_archive, 'host/jemalloc.symbols'],
  output: 'libjemalloc_renamed.a',
  command: [
    find_program('objcopy'),
    '--redefine-syms=@INPUT1@',
    '--remove-section=.init_array',
    '@INPUT0@',
    '@OUTPUT@',
  ],
)

# See host/module_image.h. Each entry is a name, a source and a soname.
images = []
foreach image : [
  ['facet_ids', 'host/cxx_facet_ids.c', 'libmemweir-facet-ids.so'],
  ['jemalloc', 'host/jemalloc_standin_library.c', 'libjemalloc.so.2'],
]
  module = shared_module(
    'image-' + image[0],
    image[1],
    include_directories: src_include,
    link_args: ['-nostdlib', '-s', '-Wl,-z,norelro,-z,noexecstack,-soname,' + image[2]],
    override_options: ['b_sanitize=none', 'b_coverage=false'],
  )
  images += custom_target(
    input: ['host/embed.sh', module],
    output: image[0] + '_image.c',
    command: ['sh', '@INPUT0@', 'mw_' + image[0] + '_image', '@INPUT1@', '@OUTPUT@'],
  )
endforeach

exports = meson.current_source_dir() / 'interpose/exports.map'
libmemweir = shared_library(
  'memweir',
  base_sources + record_sources + arena_sources + host_sources + gpu_sources + interpose_sources,
  images,
  jemalloc,
  include_directories: src_include,
  c_args: [version_argument, '-fno-builtin-malloc', '-fno-builtin-calloc', '-fno-plt', '-fno-tree-slp-vectorize'],
  gnu_symbol_visibility: 'hidden',
  dependencies: [threads, libdl, cc.find_library('m')],
  link_args: [
    '-static-libgcc',
    '-Wl,--wrap=_Unwind_Find_FDE', # see record/native.c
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
  configuration: {'MW_LIBRARY_FOLDER': '"@0@"'.format(library_from_launcher)},
)

memweir = executable(
  'memweir',
  base_sources + format_sources + tool_sources,
  include_directories: src_include,
  c_args: version_argument,
  dependencies: [threads, libdl],
  install: true,
)

subdir('install')
