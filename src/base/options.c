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
    {"arena", "MEMWEIR_ARENA", MW_OPTION_CHOICE, AT(arena), "blocks|off",
     "Cache under cudaMalloc and cudaFree"},
    {"stats", "MEMWEIR_STATS", MW_OPTION_SWITCH, AT(stats), NULL,
     "Print peaks, hit rate and driver calls saved at exit"},
};
const size_t mw_option_count = MW_COUNT(mw_options);

struct mw_config mw_config;

/* The locale must not matter, and libc's tables may not be set up yet. */
static bool is_word(const char *value, const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((value[i] >= 'A' && value[i] <= 'Z' ? value[i] + ('a' - 'A') : value[i]) != word[i])
            return false;
    return value[length] == '\0';
}

/* The position of `value` in a list such as "a|b|c", or -1. */
static int choose(const char *choices, const char *value)
{
    for (int position = 0;; position++) {
        size_t length = strcspn(choices, "|");
        if (is_word(value, choices, length))
            return position;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

bool mw_option_parse(const struct mw_option *option, const char *value, struct mw_config *config)
{
    void *field = (char *)config + option->offset;
    int position;

    switch (option->kind) {
    case MW_OPTION_CHOICE:
        position = choose(option->values, value);
        if (position >= 0)
            *(int *)field = position;
        return position >= 0;
    case MW_OPTION_SWITCH:
        position = choose("0|1|off|on|no|yes|false|true", value);
        if (position >= 0)
            *(bool *)field = position % 2;
        return position >= 0;
    }
    return false;
}

void mw_option_describe(const struct mw_option *option, struct mw_text *text)
{
    if (option->kind == MW_OPTION_SWITCH) {
        mw_text_add(text, "1 or 0");
        return;
    }
    for (const char *at = option->values; *at; at++) {
        if (*at == '|')
            mw_text_add(text, "%s", strchr(at + 1, '|') ? ", " : " or ");
        else
            mw_text_add(text, "%s", (char[]){*at, '\0'});
    }
}

void mw_config_load(void)
{
    static bool loaded;

    if (loaded)
        return;
    loaded = true;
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
}
