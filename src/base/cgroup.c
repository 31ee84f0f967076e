#include "base/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"

enum { VERSION_1, VERSION_2 };

static const struct hierarchy {
    const char *marker; /* before the path, in /proc/self/cgroup */
    const char *root;
} hierarchies[] = {
    [VERSION_1] = {":memory:", "/sys/fs/cgroup/memory"},
    [VERSION_2] = {"\n0::", "/sys/fs/cgroup"},
};

uint64_t mw_machine_memory(void)
{
    return mw_proc_number("/proc/meminfo", "MemTotal:") * MW_KIB;
}

/* Returns whether the walk is over. */
typedef bool visitor(struct mw_text *file, void *data);

/* Shows it that file of the process's cgroup, and of each above. In a container the path may not
 * exist, and the root holds the container's files. */
static bool walk_up(const char *const names[2], struct mw_text *file, visitor *visit, void *data)
{
    /* The kernel has a few dozen controllers, and cuts each path at PATH_MAX. */
    enum { FILE_BYTES = 64 * PATH_MAX };
    char *lines = mw_map(FILE_BYTES), *path = NULL;
    bool is_over = false;
    size_t version = 0;

    if (!lines)
        return false;
    *lines = '\n';
    mw_read_file("/proc/self/cgroup", lines + 1, FILE_BYTES - 1);
    while (version < MW_COUNT(hierarchies) && !(path = strstr(lines, hierarchies[version].marker)))
        version++;
    path = path ? path + strlen(hierarchies[version].marker) : NULL;
    for (char *end = path ? strchrnul(path, '\n') : NULL; end && !is_over;
         end = strrchr(path, '/')) {
        *end = '\0';
        file->length = 0;
        mw_text_add(file, "%s%s/%s", hierarchies[version].root, path, names[version]);
        is_over = visit(file, data);
    }
    mw_unmap(lines, FILE_BYTES);
    return is_over;
}

static bool note_limit(struct mw_text *file, void *data)
{
    struct mw_cgroup *cgroup = data;
    uint64_t limit = mw_proc_number(file->chars, "");

    if (!limit || limit >= (cgroup->limit ? cgroup->limit : mw_machine_memory()))
        return false;
    file->length = (size_t)(strrchr(file->chars, '/') - file->chars);
    mw_text_add(file, "/memory.stat");
    cgroup->limit = limit;
    mw_copy_text(cgroup->stat_path, sizeof cgroup->stat_path, file->chars);
    return false;
}

void mw_cgroup_find(struct mw_cgroup *cgroup)
{
    *cgroup = (struct mw_cgroup){0};
    walk_up((const char *[]){"memory.limit_in_bytes", "memory.max"}, &(struct mw_text){0},
            note_limit, cgroup);
}

static bool exists(struct mw_text *file, void *unused)
{
    MW_KEEP_ERRNO;

    (void)unused;
    return syscall(SYS_faccessat, AT_FDCWD, file->chars, R_OK) == 0;
}

void mw_cgroup_file(const char *in_version_1, const char *in_version_2, struct mw_text *path)
{
    if (!walk_up((const char *[]){in_version_1, in_version_2}, path, exists, NULL))
        path->chars[path->length = 0] = '\0';
}

void mw_find_kill_count(struct mw_text *path)
{
    mw_cgroup_file("memory.oom_control", "memory.events", path);
    if (!path->length)
        mw_text_add(path, "/proc/vmstat");
}

bool mw_read_kill_count(const char *path, uint64_t *count)
{
    static const char label[] = "\noom_kill ";
    char text[8192];

    mw_read_file(path, text, sizeof text);
    const char *at = strstr(text, label);
    if (at)
        *count = mw_number_at(at + strlen(label));
    return at;
}

static bool is_set(struct mw_text *file, void *unused)
{
    (void)unused;
    return mw_proc_number(file->chars, "");
}

bool mw_cgroup_dies_as_one(void)
{
    return walk_up((const char *[]){"memory.oom.group", "memory.oom.group"}, &(struct mw_text){0},
                   is_set, NULL);
}

uint64_t mw_cgroup_usage(const struct mw_cgroup *cgroup)
{
    /* The page cache fills any limit, and the kernel may drop what was given MADV_FREE. Both are on
     * the lists for files. These lists hold shared memory too. */
    static const char labels[2][5][24] = {
        {"\ntotal_active_anon ", "\ntotal_inactive_anon ", "\ntotal_unevictable "},
        {"\nactive_anon ", "\ninactive_anon ", "\nunevictable ", "\nslab_unreclaimable ",
         "\npagetables "},
    };
    char text[4096] = "\n";
    uint64_t usage = 0;

    if (!cgroup->limit || !mw_read_file(cgroup->stat_path, text + 1, sizeof text - 1))
        return 0;
    size_t version = strstr(text, labels[VERSION_1][0]) ? VERSION_1 : VERSION_2;
    for (size_t i = 0; i < MW_COUNT(labels[version]) && *labels[version][i]; i++) {
        const char *at = strstr(text, labels[version][i]);
        usage += at ? mw_number_at(at + strlen(labels[version][i])) : 0;
    }
    return usage;
}

uint64_t mw_memory_in_use(const struct mw_cgroup *cgroup)
{
    if (cgroup->limit)
        return mw_cgroup_usage(cgroup);
    return mw_excess(mw_machine_memory(),
                     mw_proc_number("/proc/meminfo", "MemAvailable:") * MW_KIB);
}

uint64_t mw_memory_limit(void)
{
    struct mw_cgroup cgroup;

    mw_cgroup_find(&cgroup);
    return cgroup.limit ? cgroup.limit : mw_machine_memory();
}
