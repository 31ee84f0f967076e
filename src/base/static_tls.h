/* Room for modules with initial-exec TLS, which the launcher asks of glibc 2.32 and later.
 *
 * glibc takes static TLS out of every thread's stack. The library makes up for that, but cannot for
 * a stack that the program supplies or in a statically linked child. The room is small enough that
 * a thread of PTHREAD_STACK_MIN still runs there.
 *
 * Modules with TLS descriptors, as on aarch64, take the optional part whether they need it or not.
 * So the rest comes from six more namespaces of 288 bytes, and holds one jemalloc whatever they
 * take. All sixteen namespaces would make any LD_AUDIT fatal. */
#pragma once

#define MW_STATIC_TLS_TUNABLES "glibc.rtld.nns=10:glibc.rtld.optional_static_tls=2880"

/* What those add to glibc's defaults of 4 and 512. */
enum { MW_STATIC_TLS_ROOM = (10 - 4) * 288 + (2880 - 512) };
