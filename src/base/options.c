#include "base/options.h"

#include <string.h>

#include "base/message.h"
#include "base/system.h"

#define AT(field) offsetof(struct mw_config, field)

const struct mw_option mw_options[] = {
    {"host", "MEMWEIR_HOST", MW_OPTION_CHOICE, AT(host), "jemalloc|off",
     "Allocator behind malloc and free"},
    {"bad-free", "MEMWEIR_BAD_FREE", MW_OPTION_CHOICE, AT(bad_free), "warn|abort|quiet",
     "What to do about a bad free, besides dropping it"},
    {"cxx-runtime", "MEMWEIR_CXX_RUNTIME", MW_OPTION_CHOICE, AT(cxx_runtime), "auto|early",
     "early: load libstdc++ before a module's private copy"},
    {"arena", "MEMWEIR_ARENA", MW_OPTION_CHOICE, AT(arena), "blocks|packed|off",
     "Cache under cudaMalloc and cudaFree"},
    {"cache", "MEMWEIR_CACHE", MW_OPTION_SIZE, AT(cache), "auto|SIZE",
     "Most idle GPU memory to keep, in each context"},
    {"free", "MEMWEIR_FREE", MW_OPTION_CHOICE, AT(free), "wait|ordered",
     "ordered: a GPU free does not block the caller"},
    {"reserve", "MEMWEIR_RESERVE", MW_OPTION_SIZE, AT(reserve), "off|SIZE",
     "Claim this much of each GPU used, and hold it until exit"},
    {"limit", "MEMWEIR_LIMIT", MW_OPTION_SIZE, AT(limit), "off|SIZE",
     "Most of each GPU that a process may take"},
    {"oom-wait", "MEMWEIR_OOM_WAIT", MW_OPTION_TIME, AT(oom_wait_ms), "off|TIME",
     "How long to wait for memory that other processes hold"},
    {"spill", "MEMWEIR_SPILL", MW_OPTION_SIZE, AT(spill), "off|SIZE",
     "Most host memory to use, slowly, when the GPU is full"},
    {"torch", "MEMWEIR_TORCH", MW_OPTION_CHOICE, AT(torch), "off|expandable|direct",
     "PyTorch's expandable segments, or no cache of its own"},
    {"stats", "MEMWEIR_STATS", MW_OPTION_SWITCH, AT(stats), NULL,
     "Print peaks, hit rate and driver calls saved at exit"},
    {"record", "MEMWEIR_RECORD", MW_OPTION_FOLDER, AT(record), "DIR",
     "Keep a file for each process there, for memweir report"},
    {"stacks", "MEMWEIR_STACKS", MW_OPTION_CHOICE, AT(stacks), "growth|all|off",
     "Which GPU allocations get their call site noted"},
};
const size_t mw_option_count = MW_COUNT(mw_options);

struct mw_config mw_config;

bool mw_option_parse(const struct mw_option *option, const char *value, struct mw_config *config)
{
    void *field = (char *)config + option->offset;
    int position;

    switch (option->kind) {
    case MW_OPTION_CHOICE:
        position = mw_choose(option->values, value);
        if (position >= 0)
            *(int *)field = position;
        return position >= 0;
    case MW_OPTION_SWITCH:
        position = mw_choose("0|1|off|on|no|yes|false|true", value);
        if (position >= 0)
            *(bool *)field = position % 2;
        return position >= 0;
    case MW_OPTION_SIZE: {
        struct mw_size size = {MW_SIZE_UNSET, 0};
        if (mw_choose(option->values, value) != 0 && !mw_size_parse(value, &size))
            return false;
        *(struct mw_size *)field = size;
        return true;
    }
    case MW_OPTION_TIME: {
        uint64_t ms = 0;
        if (mw_choose(option->values, value) != 0 && !mw_time_parse(value, &ms))
            return false;
        *(uint64_t *)field = ms;
        return true;
    }
    case MW_OPTION_FOLDER:
        if (*value)
            *(const char **)field = value;
        return *value;
    }
    return false;
}

void mw_option_describe(const struct mw_option *option, struct mw_text *text)
{
    if (option->kind == MW_OPTION_SWITCH || option->kind == MW_OPTION_FOLDER) {
        mw_text_add(text, "%s", option->kind == MW_OPTION_SWITCH ? "1 or 0" : "a folder's path");
        return;
    }
    for (const char *at = option->values; *at; at++) {
        if (*at == '|')
            mw_text_add(text, "%s", strchr(at + 1, '|') ? ", " : " or ");
        else
            mw_text_add(text, "%s", (char[]){*at, '\0'});
    }
    if (option->kind == MW_OPTION_SIZE)
        mw_text_add(text, ", such as 512M, 1.5GiB or 25%% of the GPU");
    if (option->kind == MW_OPTION_TIME)
        mw_text_add(text, ", such as 30s, 10min or 2h");
}

bool mw_reserve_exceeds_limit(const struct mw_config *config)
{
    return config->limit.amount && config->reserve.kind == config->limit.kind &&
           config->reserve.amount > config->limit.amount;
}

enum { NOT_CHOSEN = -1 };

static void imply_choices(struct mw_config *config)
{
    bool is_direct = config->torch == MW_TORCH_DIRECT;

    if (config->arena == NOT_CHOSEN)
        config->arena = is_direct || config->reserve.amount ? MW_ARENA_PACKED : MW_ARENA_BLOCKS;
    if (config->free == NOT_CHOSEN)
        config->free = is_direct ? MW_FREE_ORDERED : MW_FREE_WAIT;
}

void mw_config_load(void)
{
    static bool loaded;

    if (loaded)
        return;
    loaded = true;
    mw_config.arena = mw_config.free = NOT_CHOSEN;
    for (const struct mw_option *option = mw_options; option < mw_options + mw_option_count;
         option++) {
        const char *value = mw_getenv(option->variable);
        if (!value || !*value || mw_option_parse(option, value, &mw_config))
            continue;
        struct mw_text text = {0};
        mw_text_add(&text, "%s=%s is not valid, so the default applies. Use ", option->variable,
                    value);
        mw_option_describe(option, &text);
        mw_text_add(&text, ".");
        mw_say_text(&text);
    }
    imply_choices(&mw_config);
}
