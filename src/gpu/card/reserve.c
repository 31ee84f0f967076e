#include "gpu/card/reserve.h"

#include "base/message.h"
#include "base/options.h"
#include "base/system.h"
#include "gpu/card/limit.h"
#include "gpu/context/gate.h"
#include "gpu/context/visit.h"

/* Plain blocks are larger, because freeing each one waits for the GPU. */
#define PLAIN_PIECE (16 * MW_MIB)

static CUmemAllocationProp properties_for(const struct mw_card *card)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, card->device}};
}

static int attribute_of(const struct mw_card *card, int attribute)
{
    int value = 0;

    MW_DRIVER(cuDeviceGetAttribute)(&value, attribute, card->device);
    return value;
}

static struct mw_stock *stock_of(struct mw_card *card)
{
    struct mw_stock *stock = &card->stock;
    CUmemAllocationProp properties = properties_for(card);
    size_t size = 0;

    if (stock->piece_size)
        return stock;
    stock->is_virtual =
        attribute_of(card, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
        MW_DRIVER(cuMemGetAllocationGranularity)(&size, &properties, 0) == CUDA_SUCCESS && size;
    stock->piece_size = stock->is_virtual ? mw_max(size, MW_DEVICE_PAGE) : PLAIN_PIECE;
    return stock;
}

uint64_t mw_piece_size(struct mw_card *card)
{
    const struct mw_stock *stock = stock_of(card);

    return stock->is_virtual ? stock->piece_size : 0;
}

uint64_t mw_reserve_of(const struct mw_card *card)
{
    uint64_t reserve = mw_size_bytes(mw_config.reserve, card->capacity);

    return reserve <= mw_limit_of(card) || !mw_config.limit.amount ? reserve : 0;
}

static bool pop(struct mw_stock *stock, uint64_t *piece)
{
    mw_lock(&stock->lock);
    bool has_one = stock->count;
    if (has_one)
        *piece = stock->pieces[--stock->count];
    mw_unlock(&stock->lock);
    return has_one;
}

static bool push(struct mw_stock *stock, uint64_t piece)
{
    mw_lock(&stock->lock);
    bool has_room = stock->count < stock->capacity;
    if (has_room)
        stock->pieces[stock->count++] = piece;
    mw_unlock(&stock->lock);
    return has_room;
}

/* Gets as many as it can. A context of the device is current. */
static CUresult create(const struct mw_card *card, uint64_t *pieces, size_t *count)
{
    const struct mw_stock *stock = &card->stock;
    CUmemAllocationProp properties = properties_for(card);
    CUresult status = CUDA_SUCCESS;
    size_t wanted = *count;

    /* cudaMalloc's memory can be used for RDMA, so this should be too. */
    properties.gpuDirectRDMACapable =
        wanted && stock->is_virtual &&
        attribute_of(card, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
    for (*count = 0; *count < wanted && status == CUDA_SUCCESS; *count += status == CUDA_SUCCESS)
        status = stock->is_virtual
                     ? MW_DRIVER(cuMemCreate)(&pieces[*count], stock->piece_size, &properties, 0)
                     : MW_REAL(cuMemAlloc_v2)(&pieces[*count], stock->piece_size);
    return status;
}

static void destroy(const struct mw_stock *stock, uint64_t piece)
{
    mw_rely_on(stock->is_virtual ? MW_DRIVER(cuMemRelease)(piece) : MW_REAL(cuMemFree_v2)(piece));
}

static struct mw_context *visit_device(const struct mw_card *card, struct mw_visit *visit)
{
    struct mw_context *owner = card->stock.owner;

    if (!owner)
        return mw_visit_device(visit, card->device);
    return mw_visit_begin(visit, owner) ? owner : NULL;
}

static uint64_t shed(struct mw_card *card, uint64_t bytes)
{
    struct mw_stock *stock = stock_of(card);
    struct mw_visit visit;
    bool visits = visit_device(card, &visit);
    uint64_t released = 0, piece;

    for (; released < bytes && pop(stock, &piece); released += stock->piece_size)
        destroy(stock, piece);
    if (visits)
        mw_visit_end(&visit);
    return released;
}

static void fill(struct mw_card *card, uint64_t bytes)
{
    struct mw_stock *stock = stock_of(card);
    struct mw_visit visit;
    struct mw_context *context = visit_device(card, &visit);
    uint64_t batch[64];
    CUresult status = CUDA_SUCCESS;

    if (!stock->is_virtual) {
        stock->owner = context;
        if (!context)
            return;
    }
    for (size_t left = bytes / stock->piece_size, count; left && !status; left -= count) {
        count = mw_min(left, MW_COUNT(batch));
        status = create(card, batch, &count);
        for (size_t i = 0; i < count; i++)
            if (!push(stock, batch[i]))
                destroy(stock, batch[i]);
    }
    if (context)
        mw_visit_end(&visit);
}

/* In whole pieces. The context's own memory counts toward the limit, so it comes off. */
static uint64_t goal_for(struct mw_card *card)
{
    uint64_t piece = stock_of(card)->piece_size;
    uint64_t goal = mw_round_up(mw_reserve_of(card), piece);

    if (mw_config.limit.amount)
        goal = mw_min(goal, mw_excess(mw_limit_of(card), card->ceiling.overhead) / piece * piece);
    return goal;
}

static uint64_t held_in_all(const struct mw_card *card)
{
    struct mw_usage usage = mw_card_usage(card);

    return usage.live + usage.cached + mw_card_stock(card);
}

void mw_reserve_balance(struct mw_card *card)
{
    if (!card || !card->stock.capacity || card->stock.making_room)
        return;
    struct mw_stock *stock = stock_of(card);
    if (atomic_exchange(&stock->is_balancing, true))
        return;
    uint64_t goal = goal_for(card), held = held_in_all(card);
    uint64_t surplus = mw_excess(held, goal) / stock->piece_size * stock->piece_size;
    struct mw_context *owner = stock->owner;

    if (held < goal) {
        fill(card, goal - held);
    } else if (surplus && stock->count && stock->is_virtual) {
        shed(card, surplus);
    } else if (surplus && stock->count && owner && mw_gate_begin_quiet(owner)) {
        shed(card, surplus);
        mw_gate_end_quiet(owner);
    }
    stock->is_balancing = false;
}

void mw_reserve_begin(struct mw_card *card)
{
    if (MW_LIKELY(!mw_config.reserve.amount) || atomic_exchange(&card->stock.has_begun, true))
        return;
    if (!mw_reserve_of(card)) {
        mw_say("the reserve is above the limit of %s on GPU %d, so none is held.",
               MW_SIZE(mw_limit_of(card)), card->device);
        return;
    }
    struct mw_stock *stock = stock_of(card);
    size_t capacity = card->capacity / stock->piece_size + 1;
    mw_lock(&stock->lock);
    stock->pieces = mw_map(capacity * sizeof *stock->pieces);
    stock->capacity = stock->pieces ? capacity : 0;
    mw_unlock(&stock->lock);

    uint64_t goal = goal_for(card);
    stock->is_balancing = true;
    fill(card, mw_excess(goal, held_in_all(card)));
    stock->is_balancing = false;
    if (held_in_all(card) + stock->piece_size <= goal)
        mw_say("--reserve asks for %s on GPU %d, but only %s could be had. The job goes on, and "
               "claims the rest if it comes free.",
               MW_SIZE(mw_reserve_of(card)), card->device, MW_SIZE(held_in_all(card)));
}

uint64_t mw_reserve_yield(struct mw_card *card, uint64_t bytes)
{
    return card && card->stock.count ? shed(card, bytes) : 0;
}

void mw_reserve_stand_back(struct mw_card *card, int threads)
{
    if (card)
        card->stock.making_room += (unsigned)threads;
}

void mw_reserve_forget(const struct mw_context *context)
{
    struct mw_stock *stock = context->card ? &context->card->stock : NULL;

    if (!stock || stock->owner != context)
        return;
    mw_lock(&stock->lock);
    stock->count = 0;
    stock->owner = NULL;
    mw_unlock(&stock->lock);
}

void mw_pieces_give(struct mw_card *card, const uint64_t *handles, size_t count)
{
    struct mw_stock *stock = stock_of(card);

    for (size_t i = 0; i < count; i++)
        if (!push(stock, handles[i]))
            destroy(stock, handles[i]);
    mw_reserve_balance(card);
}

/* Filling the card only to give it all back would hurt a neighbour. */
static bool may_fit(struct mw_card *card, uint64_t bytes)
{
    size_t available;

    return bytes <= 32 * MW_MIB || !mw_card_survey(card, &available) || bytes <= available;
}

CUresult mw_pieces_take(struct mw_request *request, uint64_t *handles, size_t count)
{
    struct mw_card *card = request->card;
    struct mw_stock *stock = stock_of(card);
    size_t stocked = 0, made = 0;

    request->reached_driver = true;
    mw_reserve_begin(card);
    if (!mw_limit_claim(request, count * stock->piece_size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    while (stocked < count && pop(stock, &handles[stocked]))
        stocked++;
    CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
    if (may_fit(card, (count - stocked) * stock->piece_size)) {
        made = count - stocked;
        status = create(card, handles + stocked, &made);
    }
    if (status != CUDA_SUCCESS)
        mw_pieces_give(card, handles, stocked + made);
    return status;
}
