/* A data loader forks while another thread is in memweir, and its worker imports a library. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"

static void *allocate_for_ever(void *unused)
{
    use_device(0);
    for (;;) {
        OK(cuMemFree(allocate(512)));
        CHECK(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    int status;

    OK(pthread_create(&thread, NULL, allocate_for_ever, NULL));
    for (int i = 0; i < 300; i++) {
        if (!fork()) {
            alarm(10);
            _exit(!dlopen("libresolv.so.2", RTLD_NOW));
        }
        CHECK(wait(&status) > 0);
        EQUAL(status, 0);
    }
    _exit(0);
}
