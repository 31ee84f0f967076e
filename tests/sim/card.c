/* Card capacity, private or shared through a file.
 *
 * Each process owns one slot of the ledger, and holds a record lock on one byte of the file for
 * it. The kernel drops that lock however the process ends, which tells the others that the slot's
 * memory is free. Lock order: the driver's lock, then the ledger's. */
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_PROCESSES = SIM_MOST_PROCESSES, JOIN_BYTE = MAX_PROCESSES };
static const char ledger_magic[8] = "simgpu1";

struct ledger {
    char magic[sizeof ledger_magic];
    pthread_mutex_t lock;
    int slot_count;
    struct slot {
        pid_t pid;
        uint64_t used[MAX_DEVICES]; /* by card index */
    } slots[MAX_PROCESSES];
};

struct device devices[MAX_DEVICES];
static struct ledger *ledger;
static int ledger_file = -1, own_slot;

static bool lock_byte(int command, short type, int byte)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    int result;
    do
        result = fcntl(ledger_file, command, &range);
    while (result != 0 && errno == EINTR);
    return result == 0;
}

static bool held_by_others(int first, int count)
{
    struct flock range = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = count};
    return fcntl(ledger_file, F_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

static void ledger_lock(void)
{
    /* Each update is one store, so a holder's death leaves nothing to repair. */
    if (pthread_mutex_lock(&ledger->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&ledger->lock);
}

static void ledger_format(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&ledger->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    ledger->slot_count = 0;
}

static void ledger_join(void)
{
    const char *path = config.card_file;
    ledger_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ledger_file < 0 || !lock_byte(F_SETLKW, F_WRLCK, JOIN_BYTE))
        fatal("SIMGPU_CARD: cannot open %s: %s", path, strerror(errno));
    char magic[sizeof ledger_magic] = {0};
    if (pread(ledger_file, magic, sizeof magic, 0) > 0 &&
        memcmp(magic, ledger_magic, sizeof magic) != 0)
        fatal("SIMGPU_CARD: %s is not a card file; name a new or empty one", path);
    if (pwrite(ledger_file, ledger_magic, sizeof magic, 0) < 0 ||
        ftruncate(ledger_file, sizeof *ledger) != 0)
        fatal("SIMGPU_CARD: cannot write %s: %s", path, strerror(errno));
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, ledger_file, 0);
    if (ledger == MAP_FAILED)
        fatal("SIMGPU_CARD: cannot map %s: %s", path, strerror(errno));
    if (!held_by_others(0, MAX_PROCESSES))
        ledger_format();

    ledger_lock();
    for (own_slot = 0; !lock_byte(F_SETLK, F_WRLCK, own_slot);)
        if (++own_slot == MAX_PROCESSES)
            fatal("SIMGPU_CARD: more than %d processes share %s", MAX_PROCESSES, path);
    ledger->slots[own_slot] = (struct slot){.pid = getpid()};
    if (own_slot >= ledger->slot_count)
        ledger->slot_count = own_slot + 1;
    pthread_mutex_unlock(&ledger->lock);
    lock_byte(F_SETLK, F_UNLCK, JOIN_BYTE);
}

/* A child of fork holds none of its parent's record locks, and so has no slot. */
void card_forget(void)
{
    if (!ledger)
        return;
    munmap(ledger, sizeof *ledger);
    close(ledger_file);
    ledger = NULL;
    for (int i = 0; i < MAX_DEVICES; i++)
        devices[i].neighbour = 0;
}

static void card_lock(void)
{
    if (config.card_file && !ledger)
        ledger_join();
    if (ledger)
        ledger_lock();
}

static void card_unlock(int device)
{
    if (!ledger)
        return;
    ledger->slots[own_slot].used[config.cards[device]] =
        devices[device].used + devices[device].neighbour;
    pthread_mutex_unlock(&ledger->lock);
}

/* Looking for dead processes costs a system call each, so it is done only when it can matter. */
static uint64_t room(int device, bool drop_dead)
{
    uint64_t used = devices[device].used + devices[device].neighbour;
    for (int i = 0; ledger && i < ledger->slot_count; i++) {
        struct slot *slot = &ledger->slots[i];
        if (i == own_slot || !slot->pid)
            continue;
        if (drop_dead && !held_by_others(i, 1))
            slot->pid = 0;
        else
            used += slot->used[config.cards[device]];
    }
    return used < config.memory ? config.memory - used : 0;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < config.device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

uint64_t card_free(int device)
{
    card_lock();
    uint64_t bytes = room(device, true);
    card_unlock(device);
    return bytes / PAGE * PAGE;
}

CUresult card_charge(int device, uint64_t bytes)
{
    if (device == HOST || !bytes)
        return CUDA_SUCCESS;
    struct device *state = &devices[device];
    card_lock();
    bool fits = bytes <= room(device, false) || bytes <= room(device, true);
    if (fits)
        state->used += bytes;
    card_unlock(device);
    if (state->used > state->peak)
        state->peak = state->used;
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

void card_refund(int device, uint64_t bytes)
{
    if (device == HOST || !bytes)
        return;
    card_lock();
    devices[device].used -= bytes;
    card_unlock(device);
}

uint64_t card_neighbour_take(int device, uint64_t bytes)
{
    card_lock();
    uint64_t most = room(device, true) / PAGE * PAGE;
    bytes = bytes < most ? bytes : most;
    devices[device].neighbour += bytes;
    card_unlock(device);
    return bytes;
}

uint64_t card_neighbour_give(int device, uint64_t bytes)
{
    card_lock();
    bytes = bytes < devices[device].neighbour ? bytes : devices[device].neighbour;
    devices[device].neighbour -= bytes;
    card_unlock(device);
    return bytes;
}

int sim_card_count(void)
{
    LOCKED;
    return config.card_count;
}

void sim_read_card(int card, struct sim_card *out)
{
    LOCKED;
    if (card < 0 || card >= config.card_count)
        fatal("there is no card %d", card);
    out->total = config.memory;
    out->neighbour = out->count = 0;
    for (int i = 0; i < config.device_count; i++) {
        if (config.cards[i] != card)
            continue;
        out->neighbour = devices[i].neighbour;
        if (devices[i].used || devices[i].primary_users)
            out->users[out->count++] = (struct sim_card_user){getpid(), devices[i].used};
    }
    card_lock();
    if (!ledger)
        return;
    for (int i = 0; i < ledger->slot_count; i++) {
        const struct slot *slot = &ledger->slots[i];
        if (i != own_slot && slot->pid && slot->used[card] && held_by_others(i, 1))
            out->users[out->count++] = (struct sim_card_user){slot->pid, slot->used[card]};
    }
    pthread_mutex_unlock(&ledger->lock);
}
