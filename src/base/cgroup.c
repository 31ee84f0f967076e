#include "base/cgroup.h"

#include <string.h>

#include "base/system.h"
#include "base/text.h"

static const struct hierarchy {
    const char *marker; /* before the path, in /proc/self/cgroup */
    const char *root, *limit, *usage;
} hierarchies[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"},
    {"\n0::", "/sys/fs/cgroup", "memory.max", "memory.current"},
};

static uint64_t machine_memory(void)
{
    return mw_proc_number("/proc/meminfo", "MemTotal:") * MW_KIB;
}

/* In a container the path may not exist, and the root holds the container's limit. */
static void walk_up(const struct hierarchy *hierarchy, char *path, struct mw_cgroup *cgroup)
{
    uint64_t tightest = machine_memory();

    path[strcspn(path, "\n")] = '\0';
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        struct mw_text file = {0};
        *end = '\0';
        mw_text_add(&file, "%s%s/", hierarchy->root, path);
        size_t folder_length = file.length;
        mw_text_add(&file, "%s", hierarchy->limit);
        uint64_t limit = mw_proc_number(file.chars, "");
        file.length = folder_length;
        mw_text_add(&file, "%s", hierarchy->usage);
        if (limit && limit < tightest && file.length < sizeof cgroup->usage_path) {
            cgroup->limit = tightest = limit;
            memcpy(cgroup->usage_path, file.chars, file.length + 1);
        }
    }
}

void mw_cgroup_find(struct mw_cgroup *cgroup)
{
    char lines[2048] = "\n";

    *cgroup = (struct mw_cgroup){0};
    mw_read_file("/proc/self/cgroup", lines + 1, sizeof lines - 1);
    for (size_t i = 0; i < MW_COUNT(hierarchies); i++) {
        char *line = strstr(lines, hierarchies[i].marker);
        if (line) {
            walk_up(&hierarchies[i], line + strlen(hierarchies[i].marker), cgroup);
            return;
        }
    }
}

uint64_t mw_memory_limit(void)
{
    struct mw_cgroup cgroup;

    mw_cgroup_find(&cgroup);
    return cgroup.limit ? cgroup.limit : machine_memory();
}
