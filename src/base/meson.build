base_sources = files(
  'bits.c', 'cgroup.c', 'check.c', 'elf_file.c', 'fork_guard.c', 'job.c', 'loader.c', 'lock.c',
  'memory_file.c', 'message.c', 'objects.c', 'options.c', 'process.c', 'quantity.c', 'signals.c',
  'stack_room.c', 'system.c', 'table.c', 'text.c', 'torch.c', 'turns.c',
)
