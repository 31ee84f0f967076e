#include "verdict/host.h"

#include <string.h>

enum { BLOCKS_OF_A_PILE = 16 };

void mw_add_native_name(struct mw_text *text, const struct mw_native_name *native)
{
    if (*native->function)
        mw_text_add(text, "%s (%s+0x%lx)", native->function, native->object, native->offset);
    else if (*native->object)
        mw_text_add(text, "%s+0x%lx", native->object, native->offset);
    else
        mw_text_add(text, "that is not known");
}

/* Under a Python line, the interpreter's own functions and the wrappers of malloc say nothing. */
static bool is_telling(const struct mw_native_name *native)
{
    static const char prefixes[][20] = {"Py", "_Py", "default_", "c10::", "operator new"};

    for (size_t i = 0; i < MW_COUNT(prefixes); i++)
        if (strncmp(native->function, prefixes[i], strlen(prefixes[i])) == 0)
            return false;
    return *native->function && !strstr(native->object, "python3") &&
           strncmp(native->object, "libffi", strlen("libffi")) != 0;
}

void mw_add_named_place(struct mw_text *text, const struct mw_named_place *place)
{
    if (place->line) {
        mw_text_add(text, "Python line %s:%lu in %s", place->file, place->line, place->function);
        if (is_telling(&place->native))
            mw_text_add(text, ", through %s (%s)", place->native.function, place->native.object);
    } else if (*place->native.object) {
        mw_text_add(text, "native code ");
        mw_add_native_name(text, &place->native);
    } else {
        mw_text_add(text, "places that are not known");
    }
}

void mw_add_host_holder(struct mw_text *text, const struct mw_host_holder *holder, uint64_t bytes)
{
    mw_text_add(text, "about %s%s from ", MW_SIZE(bytes),
                holder->kind == MW_PYTHON_OBJECTS  ? " of Python objects"
                : holder->kind == MW_SHARED_MEMORY ? " of shared memory"
                                                   : "");
    mw_add_named_place(text, &holder->place);
}

static void add_title(struct mw_text *text, const struct mw_host_failure *failure)
{
    if (failure->event == MW_ABOUT_TO_BE_KILLED)
        mw_text_add(text, "Warning: host memory is nearly used up, most of all by ");
    else if (failure->limit_kind == MW_SHARED_FOLDER)
        mw_text_add(text, "%s is full: shared memory was refused to ", failure->folder);
    else if (failure->event == MW_KILLED)
        mw_text_add(text, "Out of host memory: the kernel killed ");
    else
        mw_text_add(text, "Out of host memory: %s was refused to ", MW_SIZE(failure->request));
    mw_add_who(text, &failure->process);
    mw_text_add(text, " after ");
    mw_add_duration(text, failure->ms);
}

static void add_limit(struct mw_text *text, const struct mw_host_failure *failure)
{
    static const char *const words[] = {
        [MW_CGROUP] = "for the job's cgroup",
        [MW_MACHINE] = "which is all that the machine has",
        [MW_ADDRESS_LIMIT] = "of addresses, by ulimit -v",
        [MW_DATA_LIMIT] = "of data, by ulimit -d",
        [MW_SHARED_FOLDER] = "which is the size of that file system",
    };

    if (failure->limit_kind == MW_MAPPING_LIMIT) {
        mw_text_add(text, "%lu mappings, by vm.max_map_count", failure->limit);
        return;
    }
    bool is_clause = *words[failure->limit_kind] == 'w';
    mw_text_add(text, "%s%s %s", MW_SIZE(failure->limit), is_clause ? "," : "",
                words[failure->limit_kind]);
    if (failure->used && failure->event != MW_KILLED)
        mw_text_add(text, "; %s is in use", MW_SIZE(failure->used));
    if (failure->event == MW_ABOUT_TO_BE_KILLED)
        mw_text_add(text, ". At the limit all its processes die at once, with no message");
}

static void add_facts(struct mw_rows *rows, const struct mw_host_failure *failure)
{
    add_title(&rows->text, failure);
    if (failure->event == MW_REFUSED_MEMORY)
        mw_add_named_place(mw_add_row(rows, "asked by"), &failure->asker);
    add_limit(mw_add_row(rows, "the limit"), failure);
    if (failure->resident)
        mw_text_add(mw_add_row(rows, "this process"), "%s resident%s", MW_SIZE(failure->resident),
                    failure->event == MW_KILLED ? " when last seen" : "");
    if (failure->process_count > 1)
        mw_text_add(mw_add_row(rows, "the job"),
                    "%s resident in %lu large processes, where shared pages count in each",
                    MW_SIZE(failure->resident_in_all), failure->process_count);
    for (size_t i = 0; i < MW_COUNT(failure->holders) && failure->holders[i].now; i++)
        mw_add_host_holder(mw_add_row(rows, i ? NULL : "top holders"), &failure->holders[i],
                           failure->holders[i].now);
}

struct words {
    struct mw_text diagnosis, next_step;
};

static void add_more_memory(struct mw_text *text, const struct mw_host_failure *failure)
{
    static const char *const words[] = {
        [MW_CGROUP] = "ask for more memory (--mem in Slurm, --memory in Docker)",
        [MW_MACHINE] = "move to a machine with more memory",
        [MW_ADDRESS_LIMIT] = "raise ulimit -v, which also counts addresses that are never used",
        [MW_DATA_LIMIT] = "raise ulimit -d",
    };

    mw_text_add(text, "%s%s", text->length ? ", or " : "", words[failure->limit_kind]);
}

static void explain_shared_folder(struct words *words, const struct mw_host_failure *failure)
{
    mw_text_add(&words->diagnosis,
                "shared memory, which a DataLoader's workers use for each batch, "
                "has filled %s, whatever ls shows there",
                failure->folder);
    mw_text_add(&words->next_step,
                "enlarge it (--shm-size in Docker, an emptyDir of medium Memory in Kubernetes), or "
                "use fewer workers, a lower prefetch_factor or smaller batches");
}

static void explain_mappings(struct words *words, const struct mw_host_failure *failure)
{
    const struct mw_host_holder *top = failure->holders;

    mw_text_add(&words->diagnosis, "the process has too many mappings, and not too little memory");
    if (top->kind == MW_SHARED_MEMORY && top->blocks >= failure->limit / 4) {
        mw_text_add(&words->diagnosis, ": about %lu are from ", top->blocks);
        mw_add_named_place(&words->diagnosis, &top->place);
    }
    mw_text_add(&words->next_step,
                "copy what you keep of a shared batch, as with .clone(), and drop "
                "the batch; or have root raise vm.max_map_count");
}

static void explain_holder(struct words *words, const struct mw_host_holder *top)
{
    bool is_pile = top->blocks >= BLOCKS_OF_A_PILE;

    mw_text_add(&words->diagnosis, "%s",
                is_pile ? "many blocks are kept, and hold " : "a few large blocks hold ");
    mw_add_host_holder(&words->diagnosis, top, top->now);
    mw_text_add(&words->next_step, "%s",
                !is_pile          ? "load that data in pieces, in a smaller type or by a memory map"
                : top->place.line ? "find what keeps that line's results, and drop or bound them"
                                  : "free what that code allocates, or keep less of it");
}

/* Only the largest blocks are probed, so the holders may add up to more than there was. */
static uint64_t surely_touched(const struct mw_host_failure *failure)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < MW_COUNT(failure->holders); i++)
        sum += failure->holders[i].kind == MW_SHARED_MEMORY ? 0 : failure->holders[i].now;
    return mw_excess(failure->holders->now,
                     mw_excess(sum, failure->resident + failure->asked_since));
}

static void explain_amount(struct words *words, const struct mw_host_failure *failure)
{
    const struct mw_host_holder *top = failure->holders;
    uint64_t job = mw_max(failure->resident_in_all, failure->resident);
    bool is_of_addresses = failure->event == MW_REFUSED_MEMORY;
    uint64_t own = is_of_addresses ? mw_max(failure->used, 1) : failure->resident;

    if (failure->copied >= failure->limit / 5) {
        mw_text_add(&words->diagnosis,
                    "copy-on-write: %lu forked workers have copied %s of their parent's memory",
                    failure->copier_count, MW_SIZE(failure->copied));
        mw_text_add(&words->next_step, "%sstart fewer workers",
                    top->place.line
                        ? "even reading a Python object copies it, so keep such data in "
                          "a NumPy or Arrow array, or "
                        : "");
    } else if (failure->request >= failure->limit / 4) {
        mw_text_add(&words->diagnosis, "one block of %s was asked for by ",
                    MW_SIZE(failure->request));
        mw_add_named_place(&words->diagnosis, &failure->asker);
        mw_text_add(&words->next_step,
                    "check the shape that is asked for there, do that work in pieces");
    } else if (!is_of_addresses && job < failure->limit / 2) {
        mw_text_add(&words->diagnosis, "most of the memory is not in this job's large processes: "
                                       "others hold it, or files in /dev/shm do");
        mw_text_add(&words->next_step,
                    "look at ps aux --sort=-rss and df /dev/shm as the job runs");
    } else if ((is_of_addresses ? top->now : surely_touched(failure)) >= own / 3) {
        explain_holder(words, top);
        if (job >= 2 * failure->resident && !is_of_addresses)
            mw_text_add(&words->next_step, ", start fewer processes");
    } else {
        mw_text_add(&words->diagnosis,
                    "unknown: no line is known to hold a third of it. It is spread "
                    "out, or was not taken through malloc");
    }
    add_more_memory(&words->next_step, failure);
}

void mw_add_host_verdict(struct mw_text *text, const struct mw_host_failure *failure)
{
    struct mw_rows rows = {0};
    struct words words = {0};

    add_facts(&rows, failure);
    if (failure->limit_kind == MW_SHARED_FOLDER)
        explain_shared_folder(&words, failure);
    else if (failure->limit_kind == MW_MAPPING_LIMIT)
        explain_mappings(&words, failure);
    else
        explain_amount(&words, failure);
    mw_text_add(mw_add_row(&rows, "diagnosis"), "%s", words.diagnosis.chars);
    mw_text_add(mw_add_row(&rows, "next step"), "%s", words.next_step.chars);
    mw_add_lines(text, &rows);
}
