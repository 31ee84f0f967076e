/* memweir top: the table of this user's memweir processes. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tool/common.h"
#include "tool/escape.h"
#include "tool/report/words.h"
#include "tool/subcommands.h"
#include "tool/top/processes.h"
#include "tool/top/screen.h"
#include "verdict/host.h"

enum { IN_USE_BYTES = 64 };

static int describe_use(const struct mw_top_row *row, char text[IN_USE_BYTES])
{
    struct mw_text holding = {0};

    if (!row->has_device)
        return snprintf(text, IN_USE_BYTES, "%10s", "-");
    mw_add_holding(&holding, row->framework);
    return snprintf(text, IN_USE_BYTES, "%10s %.32s", MW_SIZE(row->device.live), holding.chars);
}

#define COLUMNS "%7s %4s %3s %-*s %10s %10s %6s %10s  "

/* Under its process's row, so that the columns stay as they are. */
static void put_tensors(FILE *out, const struct mw_top_row *row)
{
    struct mw_text text = {0};

    mw_add_classes(&text, row->device.tensors.now);
    fprintf(out, "%17stensors %s\n", "", text.chars);
}

static void put_holder(FILE *out, const struct mw_host_holder *holder)
{
    struct mw_text text = {0};

    mw_add_host_holder(&text, holder, holder->now);
    fprintf(out, "%17shost    ", "");
    mw_put(out, MW_AS_LINE, text.chars);
    fputc('\n', out);
}

static size_t lines_of(const struct mw_top_row *row)
{
    return 1U + (row->device.tensors.peak > 0) + (row->holder.now > 0);
}

static void put_row(FILE *out, const struct mw_top_row *row, int width)
{
    const struct mw_device *device = &row->device;
    char pid[24], rank[24] = "-", gpu[24] = "-", hits[32] = "-", in_use[IN_USE_BYTES];

    snprintf(pid, sizeof pid, "%lu", row->pid);
    if (row->rank >= 0)
        snprintf(rank, sizeof rank, "%ld", row->rank);
    if (row->has_device)
        snprintf(gpu, sizeof gpu, "%lu", device->ordinal);
    if (device->requests)
        snprintf(hits, sizeof hits, "%.1f%%", 100 * (double)device->hits / device->requests);
    describe_use(row, in_use);
    fprintf(out, COLUMNS, pid, rank, gpu, width, in_use,
            row->has_device ? MW_SIZE(device->cached) : "-",
            row->has_device ? MW_SIZE(device->peak) : "-", hits, MW_SIZE(row->resident));
    mw_put(out, MW_AS_LINE, row->command);
    fputc('\n', out);
    if (device->tensors.peak)
        put_tensors(out, row);
    if (row->holder.now)
        put_holder(out, &row->holder);
}

static size_t rows_that_fit(const struct mw_top_rows *table, size_t most_lines)
{
    size_t count = 0;

    for (size_t lines = 0; count < table->count; count++)
        if ((lines += lines_of(&table->rows[count])) > most_lines)
            break;
    return count;
}

static void draw(FILE *out, size_t most_lines)
{
    struct mw_top_rows table = mw_find_processes();
    size_t shown = rows_that_fit(&table, mw_excess(most_lines, 1));
    char in_use[IN_USE_BYTES];
    int width = 0;

    if (shown < table.count)
        shown = rows_that_fit(&table, mw_excess(most_lines, 2));
    for (size_t i = 0; i < shown; i++)
        width = (int)mw_max(width, describe_use(&table.rows[i], in_use));
    if (table.count)
        fprintf(out, COLUMNS "COMMAND\n", "PID", "RANK", "GPU", width, "    IN USE", "CACHED",
                "PEAK", "HITS", "HOST");
    else
        fputs("None of your processes on this machine runs under memweir.\n", out);
    for (size_t i = 0; i < shown; i++)
        put_row(out, &table.rows[i], width);
    if (shown < table.count)
        fprintf(out, "and %zu more; --once prints them all\n", table.count - shown);
    free(table.rows);
}

int mw_top_command(char **arguments)
{
    bool once = !mw_has_screen();

    for (; *arguments; arguments++) {
        if (mw_is_help(*arguments)) {
            puts("Usage: memweir top [--once]\n\n"
                 "Shows the GPU and host memory of your processes that run under memweir.\n"
                 "On a terminal it refreshes each second, until q or Ctrl-C.\n\n"
                 "  --once    Print the table and exit, as when the output is piped");
            return 0;
        }
        if (strcmp(*arguments, "--once") != 0) {
            mw_complain("top does not take %s. See memweir top --help. To run the program of that "
                        "name: memweir -- top",
                        *arguments);
            return MW_STATUS_USAGE;
        }
        once = true;
    }
    if (once)
        draw(stdout, SIZE_MAX);
    else
        mw_run_screen("memweir top (q quits)", draw);
    return fflush(stdout) == 0 ? 0 : MW_STATUS_NO_RESULT;
}
