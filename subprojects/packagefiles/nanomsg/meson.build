# Upstream builds with CMake. These are its answers for Linux.
project('nanomsg', 'c', version: '1.1.5', license: 'MIT')

arguments = ['-w', '-D_GNU_SOURCE', '-DNN_STATIC_LIB', '-DNN_MAX_SOCKETS=512']
arguments += ['-DNN_USE_EPOLL', '-DNN_USE_EVENTFD']
foreach feature : ['LINUX', 'ACCEPT4', 'CLOCK_MONOTONIC', 'EVENTFD', 'GCC_ATOMIC_BUILTINS',
                   'MSG_CONTROL', 'PIPE2', 'POLL', 'SEMAPHORE', 'UNIX_SOCKETS']
  arguments += '-DNN_HAVE_' + feature
endforeach

nanomsg = declare_dependency(
  compile_args: '-DNN_STATIC_LIB',
  include_directories: '.',
  link_with: static_library(
    'nanomsg',
    run_command('find', 'src', '-name', '*.c', check: true).stdout().split(),
    c_args: arguments,
    dependencies: dependency('threads'),
  ),
)
