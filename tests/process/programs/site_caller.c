/* Calls a function with two arguments. Tests copy it under the names of frameworks' libraries. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

struct call {
    int (*function)(void *, uint64_t);
    void *first;
    uint64_t second;
    int (*prepare)(void *); /* for a new thread; may be NULL */
    void *prepared;
    int result;
};

int call_here(struct call *call);
int call_on_thread(struct call *call);
void call_once_gil_is_kept(struct call *call);
void keep_gil(void);

static atomic_bool gil_is_kept;

int call_here(struct call *call)
{
    return call->result = call->function(call->first, call->second);
}

static void *run(void *data)
{
    struct call *call = data;

    if (call->prepare)
        call->prepare(call->prepared);
    call_here(call);
    return NULL;
}

/* Its stack is the smallest allowed. */
int call_on_thread(struct call *call)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    if (pthread_create(&thread, &attributes, run, call))
        return -1;
    pthread_join(thread, NULL);
    return call->result;
}

static atomic_bool gil_is_free;

void call_once_gil_is_kept(struct call *call)
{
    gil_is_free = 1;
    while (!gil_is_kept)
        usleep(1000);
    _exit(call_here(call) != 0);
}

/* Called with the GIL. Once the other thread is under way, it never returns. */
void keep_gil(void)
{
    gil_is_kept = gil_is_free;
    while (gil_is_kept)
        pause();
}
