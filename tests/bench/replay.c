/* Replays an allocation trace from standard input on the simulated GPU, and prints one JSON object.
 * A line is `a ID BYTES` or `f ID`; replay.py has checked them and made the IDs small. With the
 * argument `busy`, a kernel is left pending on each new block. */
#include <inttypes.h>
#include <sim.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct block {
    CUdeviceptr pointer;
    uint64_t size;
};

static struct block *blocks;
static size_t block_count;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "replay: %s failed\n", what);
        exit(1);
    }
}

static struct block *block_for(size_t id)
{
    if (id >= block_count) {
        block_count = 2 * id + 1;
        struct block *more = realloc(blocks, block_count * sizeof *blocks);
        require(more, "realloc");
        blocks = more;
    }
    return &blocks[id];
}

/* Even a hit asks which context is current. The driver answers that from thread-local storage. */
static uint64_t driver_calls(void)
{
    return sim_calls(NULL) - sim_calls("cuCtxGetCurrent");
}

static void use_block(const struct block *block, bool busy)
{
    struct sim_work work = {.op = SIM_TOUCH, .dst = block->pointer, .size = block->size};

    sim_claim(block->pointer, block->size);
    if (busy)
        require(
            !cuLaunchKernel(sim_function(0), 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&work}, NULL),
            "cuLaunchKernel");
}

int main(int argc, char **argv)
{
    bool busy = argc > 1 && strcmp(argv[1], "busy") == 0, completed = true;
    CUcontext context;

    require(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context),
            "starting the simulated GPU");

    /* One character for each request: 1 if the driver was not called. */
    fputs("{\"served\": \"", stdout);
    for (char line[64]; completed && fgets(line, sizeof line, stdin);) {
        char *rest;
        struct block *block = block_for(strtoull(line + 1, &rest, 10));
        if (line[0] == 'f') {
            require(!cuMemFree(block->pointer), "cuMemFree");
            continue;
        }
        block->size = strtoull(rest, NULL, 10);
        uint64_t before = driver_calls();
        CUresult status = cuMemAlloc(&block->pointer, block->size);
        putchar(driver_calls() == before ? '1' : '0');
        completed = status == CUDA_SUCCESS;
        require(completed || status == CUDA_ERROR_OUT_OF_MEMORY, "cuMemAlloc");
        if (completed)
            use_block(block, busy);
    }
    printf("\", \"completed\": %s, \"footprint\": %" PRIu64 "}\n", completed ? "true" : "false",
           sim_peak(0));
    return 0;
}
