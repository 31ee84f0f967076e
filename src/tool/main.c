/* The memweir command: turns flags into variables, then becomes the user's program. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "base/options.h"
#include "base/torch.h"
#include "tool/common.h"
#include "tool/environment.h"
#include "tool/launch.h"
#include "tool/library.h"

static void print_help(void)
{
    puts("Usage: memweir [OPTION...] [--] COMMAND [ARGUMENT...]\n"
         "       memweir report DIR    Explain what --record kept; see memweir report --help\n"
         "       memweir top           Watch the memory of your running processes\n\n"
         "Runs COMMAND with jemalloc behind malloc and a caching arena under cudaMalloc.\n\n"
         "Options (the default comes first):");
    for (const struct mw_option *option = mw_options; option < mw_options + mw_option_count;
         option++) {
        char flag[64];
        (void)snprintf(flag, sizeof flag, "--%s%s%s", option->name, option->values ? "=" : "",
                       option->values ? option->values : "");
        printf("  %-30s %s\n", flag, option->help);
    }
    printf("  %-30s %s\n", "--print-library", "Print a path for LD_PRELOAD and exit");
    printf("  %-30s %s\n", "--version", "Print the version and exit");
    printf("  %-30s %s\n", "--help", "Print this help and exit");
    puts("\nEach setting is also a variable: --host=off is MEMWEIR_HOST=off.");
}

static void require_valid(const struct mw_option *option, const char *dashes, const char *name,
                          const char *value)
{
    struct mw_config scratch = {0};
    struct mw_text text = {0};

    if (value && mw_option_parse(option, value, &scratch))
        return;
    if (value)
        mw_text_add(&text, "%s%s=%s is not valid. Use ", dashes, name, value);
    else
        mw_text_add(&text, "%s%s needs a value. Use ", dashes, name);
    mw_option_describe(option, &text);
    mw_text_add(&text, ".");
    mw_say_text(&text);
    exit(MW_STATUS_USAGE);
}

/* Abbreviations are not accepted: each one would forbid a later option. */
static const struct mw_option *find_option(const char *flag)
{
    size_t length = strcspn(flag, "=");

    for (size_t i = 0; i < mw_option_count && strncmp(flag, "--", 2) == 0; i++)
        if (strlen(mw_options[i].name) == length - 2 &&
            strncmp(flag + 2, mw_options[i].name, length - 2) == 0)
            return &mw_options[i];
    mw_say("unknown option %s. See memweir --help.", flag);
    exit(MW_STATUS_USAGE);
}

/* Exports the setting that starts at `argument`, and returns the argument after it. */
static char **take_setting(char **argument)
{
    const struct mw_option *option = find_option(*argument);
    const char *equals = strchr(*argument++, '=');
    const char *value = equals ? equals + 1 : "1";

    if (!equals && option->kind != MW_OPTION_SWITCH)
        value = *argument ? *argument++ : NULL;
    require_valid(option, "--", option->name, value);
    mw_export(option->variable, value);
    return argument;
}

/* Does what a flag such as --help asks for, if this is one. */
static bool answer(const char *flag)
{
    if (strcmp(flag, "--help") == 0 || strcmp(flag, "-h") == 0)
        print_help();
    else if (strcmp(flag, "--version") == 0)
        puts("memweir " MW_VERSION);
    else if (strcmp(flag, "--print-library") == 0)
        puts(mw_preloadable_library());
    else if (strcmp(flag, "--internal-lost-environment") == 0)
        mw_print_lost_environment();
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    char **argument = argv + (argc > 0);

    mw_restore_lost_environment();
    if (*argument && strcmp(*argument, "report") == 0)
        return mw_report_command(argument + 1);
    if (*argument && strcmp(*argument, "top") == 0)
        return mw_top_command(argument + 1);
    while (*argument && (*argument)[0] == '-') {
        if (strcmp(*argument, "--") == 0) {
            argument++;
            break;
        }
        if (answer(*argument))
            return fflush(stdout) == 0 ? 0 : MW_STATUS_FAILED;
        argument = take_setting(argument);
    }
    for (size_t i = 0; i < mw_option_count; i++) {
        const char *value = getenv(mw_options[i].variable);
        if (value && *value)
            require_valid(&mw_options[i], "", mw_options[i].variable, value);
    }
    mw_config_load();
    if (mw_reserve_exceeds_limit(&mw_config)) {
        mw_say("--reserve=%s is above --limit=%s. Lower the reserve, or raise the limit.",
               getenv("MEMWEIR_RESERVE"), getenv("MEMWEIR_LIMIT"));
        return MW_STATUS_USAGE;
    }
    mw_torch_export(mw_config.torch);
    if (!*argument) {
        mw_say("no command given. Try: memweir python train.py, or memweir --help.");
        return MW_STATUS_USAGE;
    }
    return mw_launch(argument);
}
