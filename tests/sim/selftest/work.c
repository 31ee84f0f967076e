#include "rig.h"

#include <signal.h>

TestSuite(work, .timeout = 30);

Test(work, stays_pending_until_its_own_stream_is_awaited)
{
    start();
    CUstream mine = new_stream(0);
    CUstream other = new_stream(0);
    CUdeviceptr block = allocate(16);
    fill(mine, block, 5);
    FAILS(cuStreamQuery(mine), NOT_READY);
    OK(cuStreamSynchronize(other));
    cr_assert_eq(peek(block), 0);
    OK(cuStreamSynchronize(mine));
    cr_assert(peek(block) == 5 && sim_waits() == 2 && sim_blocking_waits() == 1);
}

Test(work, polling_finishes)
{
    start();
    CUevent event;
    OK(cuEventCreate(&event, 0));
    fill(NULL, allocate(16), 5);
    OK(cuEventRecord(event, NULL));
    int polls = 0;
    while (cuEventQuery(event) == CUDA_ERROR_NOT_READY)
        polls++;
    cr_assert(polls > 1 && sim_pending() == 0);
}

Test(work, the_legacy_stream_waits_for_blocking_streams_only)
{
    start();
    CUdeviceptr block = allocate(64);
    fill(new_stream(CU_STREAM_NON_BLOCKING), block, 1);
    fill(CU_STREAM_PER_THREAD, block + 16, 2);
    char back[32];
    OK(cuMemcpyDtoH(back, block, sizeof back));
    cr_assert(back[0] == 0 && back[16] == 2);
}

Test(work, events_order_streams_and_contexts)
{
    CUcontext first = start();
    CUstream producer = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream consumer = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr block = allocate(16);
    CUevent event;
    OK(cuEventCreate(&event, 0));
    fill(producer, block, 1);
    OK(cuEventRecord(event, producer));
    fill(producer, block, 2);
    OK(cuStreamWaitEvent(consumer, event, 0));
    OK(cuStreamSynchronize(consumer));
    cr_assert_eq(peek(block), 1);

    OK(cuCtxRecordEvent(first, event));
    OK(cuCtxWaitEvent(use_device(1), event));
    fill(NULL, allocate(16), 3);
    cr_assert_eq(peek(block), 1);
    OK(cuCtxSynchronize());
    cr_assert_eq(peek(block), 2);
}

Test(work, early_reuse_is_a_violation)
{
    start();
    CUdeviceptr block = allocate(64);
    fill(new_stream(0), block, 1);
    cr_assert_eq(sim_claim(block + 16, 16), 0);
    cr_assert_eq(sim_claim(block, 64), 1);
    OK(cuCtxSynchronize());
    cr_assert_eq(sim_claim(block, 64), 0);
}

Test(work, a_violation_aborts_by_default, .signal = SIGABRT)
{
    start();
    sim_count_violations(0);
    sim_claim(4096, 1);
}

Test(work, a_free_that_does_not_wait_holds_the_memory_back)
{
    start();
    CUdeviceptr block = allocate(4 * MIB);
    fill(NULL, block, 1);
    sim_set_switch("FREE_WAITS", 0);
    OK(cuMemFree(block));
    cr_assert_eq(sim_pending(), 1);
    cr_assert_neq(allocate(4 * MIB), block);
    sim_complete();
    cr_assert(sim_used(0) == 4 * MIB && sim_violations() == 0);
}

Test(work, a_free_waits_for_peers_only_by_the_switch)
{
    CUcontext owner = start();
    CUdeviceptr blocks[] = {allocate(16), allocate(16)};
    use_device(1);
    OK(cuCtxEnablePeerAccess(owner, 0));
    for (int waits = 1; waits >= 0; waits--) {
        sim_set_switch("FREE_WAITS_PEERS", waits);
        fill(NULL, blocks[waits], 1);
        OK(cuMemFree(blocks[waits]));
        sim_complete();
        cr_assert_eq(sim_violations(), (uint64_t)!waits);
    }
}

static void *free_block(void *block)
{
    OK(cuMemFree(*(CUdeviceptr *)block));
    return NULL;
}

Test(work, a_free_blocks_until_a_later_launch_sets_the_flag)
{
    start();
    CUdeviceptr block = allocate(16);
    OK(sim_launch(new_stream(0), &(struct sim_work){.wait_flag = 1}));
    pthread_t thread;
    pthread_create(&thread, NULL, free_block, &block);
    while (!sim_blocked_threads())
        sched_yield();
    OK(sim_launch(new_stream(0), &(struct sim_work){.set_flag = 1}));
    pthread_join(thread, NULL);
    cr_assert(sim_pending() == 0 && sim_used(0) == 0);
}

static void allocate_in_callback(void *result)
{
    CUdeviceptr block;
    *(CUresult *)result = cuMemAlloc(&block, 1);
}

Test(work, a_callback_may_not_call_the_driver)
{
    start();
    CUresult result = CUDA_SUCCESS;
    OK(cuLaunchHostFunc(NULL, allocate_in_callback, &result));
    OK(cuCtxSynchronize());
    FAILS(result, NOT_PERMITTED);
}

Test(work, a_queue_that_nobody_waits_for_stays_bounded)
{
    start();
    for (int i = 0; i < 20000; i++)
        sim_launch(NULL, NULL);
    cr_assert(sim_pending() > 0 && sim_pending() <= 4096);
}

Test(work, a_claim_accepts_only_work_that_the_claiming_context_waits_for)
{
    CUcontext context = start();
    CUdeviceptr block = allocate(MIB);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event;
    OK(cuEventCreate(&event, 0));
    fill(stream, block, 1);
    OK(cuCtxRecordEvent(context, event));
    cr_assert_eq(sim_claim(block, MIB), 1);
    OK(cuCtxWaitEvent(context, event));
    cr_assert_eq(sim_claim(block, MIB), 0);
    use_device(1);
    cr_assert_eq(sim_claim(block, MIB), 1);
    use_device(0);
    fill(stream, block, 2);
    cr_assert_eq(sim_claim(block, MIB), 1);
}
