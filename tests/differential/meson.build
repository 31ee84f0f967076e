# The random programs of tests/process/test_gpu_differential.py.

differential = executable(
  'differential',
  files('blocks.c', 'episode.c', 'main.c', 'solo.c', 'steps.c'),
  include_directories: '../../include',
  dependencies: [sim_dep, libdl],
)

# The same with the GPU side linked in. ThreadSanitizer needs its own malloc, so no preload will do.
if '-tsan' in under_test_by_build
  # Not instrumented: clang's runtime calls dlsym before it is ready.
  start = static_library('linked', 'linked.c', include_directories: src_include)
  linked = executable(
    'differential-tsan',
    meson.project_source_root() / 'src/interpose/driver.c',
    objects: differential.extract_all_objects(recursive: false),
    link_whole: [gpu_tsan, start],
    link_args: unit_builds['-tsan'] + ['-Wl,--wrap=dlsym,--wrap=_Unwind_Find_FDE'],
    export_dynamic: true,
    dependencies: [under_test_by_build['-tsan'], sim_dep, cc.find_library('m')],
    kwargs: gpu_tsan_settings,
  )
  packed = ['exports', 'whole-pages']
  foreach name, setting : {
    'default': [[], []],
    'packed': [['MEMWEIR_ARENA=packed'], packed],
    'reserve-limit': [['MEMWEIR_RESERVE=64M', 'MEMWEIR_LIMIT=100%'], packed],
  }
    test('differential-tsan-' + name, find_program('compare.sh'),
         args: [differential, linked, 'run', '1', '10000', setting[1]],
         env: ['SIMGPU_DEVICES=2', 'SIMGPU_MEMORY=1G'] + setting[0], timeout: 300)
  endforeach
endif
