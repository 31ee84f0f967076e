#include "base/cgroup.h"

#include <limits.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"

static const struct hierarchy {
    const char *marker; /* before the path, in /proc/self/cgroup */
    const char *root, *limit;
} hierarchies[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"},
    {"\n0::", "/sys/fs/cgroup", "memory.max"},
};

uint64_t mw_machine_memory(void)
{
    return mw_proc_number("/proc/meminfo", "MemTotal:") * MW_KIB;
}

/* In a container the path may not exist, and the root holds the container's limit. */
static void walk_up(const struct hierarchy *hierarchy, char *path, struct mw_cgroup *cgroup)
{
    uint64_t tightest = mw_machine_memory();

    path[strcspn(path, "\n")] = '\0';
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        struct mw_text file = {0};
        *end = '\0';
        mw_text_add(&file, "%s%s/", hierarchy->root, path);
        size_t folder_length = file.length;
        mw_text_add(&file, "%s", hierarchy->limit);
        uint64_t limit = mw_proc_number(file.chars, "");
        file.length = folder_length;
        mw_text_add(&file, "memory.stat");
        if (limit && limit < tightest && file.length < sizeof cgroup->stat_path) {
            cgroup->limit = tightest = limit;
            memcpy(cgroup->stat_path, file.chars, file.length + 1);
        }
    }
}

void mw_cgroup_find(struct mw_cgroup *cgroup)
{
    /* The kernel has a few dozen controllers, and cuts each path at PATH_MAX. */
    enum { FILE_BYTES = 64 * PATH_MAX };
    char *lines = mw_map(FILE_BYTES);

    *cgroup = (struct mw_cgroup){0};
    if (!lines)
        return;
    *lines = '\n';
    mw_read_file("/proc/self/cgroup", lines + 1, FILE_BYTES - 1);
    for (size_t i = 0; i < MW_COUNT(hierarchies); i++) {
        char *line = strstr(lines, hierarchies[i].marker);
        if (line) {
            walk_up(&hierarchies[i], line + strlen(hierarchies[i].marker), cgroup);
            break;
        }
    }
    mw_unmap(lines, FILE_BYTES);
}

uint64_t mw_cgroup_usage(const struct mw_cgroup *cgroup)
{
    /* Version 1's names, then version 2's. The page cache fills any limit, so it is left out. */
    static const char labels[][16] = {"\ntotal_rss ", "\ntotal_shmem ", "\nanon ", "\nshmem "};
    char text[4096] = "\n";

    if (!cgroup->limit || !mw_read_file(cgroup->stat_path, text + 1, sizeof text - 1))
        return 0;
    uint64_t usage = 0;
    for (size_t first = strstr(text, labels[0]) ? 0 : 2, i = first; i < first + 2; i++) {
        const char *at = strstr(text, labels[i]);
        usage += at ? mw_number_at(at + strlen(labels[i])) : 0;
    }
    return usage;
}

uint64_t mw_memory_limit(void)
{
    struct mw_cgroup cgroup;

    mw_cgroup_find(&cgroup);
    return cgroup.limit ? cgroup.limit : mw_machine_memory();
}
