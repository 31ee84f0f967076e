#include "tool/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "base/options.h"
#include "tool/common.h"
#include "tool/library.h"
#include "tool/program.h"
#include "tool/tunables.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* Puts `library` first and keeps the rest, less any other copy of memweir: two would each wrap
 * the other. If it is not `wanted`, only the rest stays. */
static void set_preload(const char *library, bool wanted)
{
    const char *existing = getenv("LD_PRELOAD");
    char *rest = mw_new_string(existing ? existing : "");
    char *list = mw_new_string(wanted ? library : "");
    char *position;

    for (char *entry = strtok_r(rest, " :", &position); entry;
         entry = strtok_r(NULL, " :", &position)) {
        if (strcmp(basename(entry), basename(library)) == 0)
            continue;
        char *longer = mw_format("%s%s%s", list, *list ? ":" : "", entry);
        free(list);
        list = longer;
    }
    if (*list)
        mw_export("LD_PRELOAD", list);
    else
        unsetenv("LD_PRELOAD");
    free(list);
    free(rest);
}

/* Workers that start in another folder, or with another HOME, must write to the same one. */
static void anchor_record_folder(void)
{
    const char *folder = mw_config.record;

    if (!folder)
        return;
    char *here = *folder != '/' ? get_current_dir_name() : NULL;
    char *anchored = here ? mw_format("%s/%s", here, folder) : mw_new_string(folder);
    mw_export("MEMWEIR_RECORD", anchored);
    free(anchored);
    free(here);
}

/* The warning has been given, and every process of the job would repeat it. */
static void spell_out_units(void)
{
    for (size_t i = 0; i < mw_option_count; i++) {
        const char *value = getenv(mw_options[i].variable);
        if (mw_options[i].kind != MW_OPTION_SIZE || !value || !mw_size_lacks_unit(value))
            continue;
        char *in_bytes = mw_format("%sB", value);
        mw_export(mw_options[i].variable, in_bytes);
        free(in_bytes);
    }
}

int mw_launch(char **command)
{
    char *pid = mw_format("%d", getpid());
    char *obstacle = mw_preload_obstacle(command[0]);

    if (obstacle)
        mw_say("%s, so it runs without memweir.", obstacle);
    set_preload(mw_preloadable_library(), !obstacle);
    mw_set_tunables(!obstacle && (mw_config.host != MW_HOST_OFF || mw_is_audited()));
    free(obstacle);
    anchor_record_folder();
    spell_out_units();
    if (getenv("MEMWEIR_STATS") || getenv("MEMWEIR_RECORD"))
        mw_export(MW_LAUNCHED_VARIABLE, pid);
    free(pid);
    execvp(command[0], command);

    int error = errno;
    bool searched = error == ENOENT && !strchr(command[0], '/');
    mw_say("%s: %s", command[0], searched ? "command not found" : strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}
