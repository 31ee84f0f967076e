#include "tool/report/charts.h"

#include "tool/escape.h"
#include "tool/report/words.h"

/* Both axes run from 0 to 100, as do the labels' positions. */
struct chart {
    FILE *out;
    double top;
    uint64_t end_ms;
    uint64_t ceiling; /* 0 if it is too far above the data to draw */
};

static double x_of(const struct chart *chart, uint64_t ms)
{
    return 100 * (double)mw_min(ms, chart->end_ms) / (double)chart->end_ms;
}

static double y_of(const struct chart *chart, uint64_t bytes)
{
    return (double)bytes < chart->top ? 100 - 100 * (double)bytes / chart->top : 0;
}

static struct chart plan(FILE *out, uint64_t highest, uint64_t ceiling, uint64_t end_ms)
{
    ceiling = highest >= ceiling / 5 ? ceiling : 0;
    return (struct chart){out, (double)mw_max(mw_max(highest, ceiling), MW_MIB) * 1.04,
                          mw_max(end_ms, 10), ceiling};
}

static void put_key(FILE *out, const char *style, const char *label)
{
    fprintf(out, "<span><i class=\"%s\"></i>%s</span>", style, label);
}

/* Ends the caption, draws the grid and opens the SVG. */
static void open_plot(const struct chart *chart, const char *style, const char *description,
                      const char *ceiling_name)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    unsigned bits = 0;

    while (chart->top / (double)(UINT64_C(1) << bits) > 5)
        bits++;
    if (chart->ceiling)
        fprintf(chart->out, "<span><i class=\"limit\"></i>%s %s</span>", ceiling_name,
                MW_SIZE(chart->ceiling));
    fprintf(chart->out, "</span></figcaption>\n<div class=\"plot %s\">", style);
    for (unsigned i = 0; (double)i * (double)(UINT64_C(1) << bits) <= chart->top; i++) {
        unsigned amount = i << bits % 10, unit = bits / 10;
        bool is_next_unit = amount >= 1024;
        fprintf(chart->out, "<div class=\"rule\" style=\"bottom:%.2f%%\"><span>%g %s</span></div>",
                100 * i * (double)(UINT64_C(1) << bits) / chart->top,
                is_next_unit ? amount / 1024.0 : amount, i ? units[unit + is_next_unit] : "");
    }
    fprintf(chart->out,
            "\n<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" role=\"img\" "
            "aria-label=\"%s\">",
            description);
}

static void close_shapes(const struct chart *chart)
{
    fputs("</svg>\n", chart->out);
    if (chart->ceiling)
        fprintf(chart->out, "<div class=\"ceiling\" style=\"top:%.2f%%\"></div>",
                y_of(chart, chart->ceiling));
}

static void close_timeline(const struct chart *chart)
{
    static const struct {
        uint64_t ms;
        const char *name;
    } units[] = {{1, "ms"}, {1000, "s"}, {60000, "min"}, {3600000, "h"}, {86400000, "d"}};
    size_t unit = MW_COUNT(units) - 1;
    uint64_t step = 1;

    while (unit && chart->end_ms < 2 * units[unit].ms)
        unit--;
    uint64_t length = chart->end_ms / units[unit].ms;
    for (unsigned i = 0; length / step > 5; i++)
        step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    for (uint64_t i = 0; i <= length / step; i++)
        fprintf(chart->out, "<span class=\"tick\" style=\"left:%.2f%%\">%lu %s</span>",
                x_of(chart, i * step * units[unit].ms), i * step, i ? units[unit].name : "");
    fputs("</div></figure>\n", chart->out);
}

typedef uint64_t level_of(const struct mw_sample *sample);

static uint64_t live(const struct mw_sample *sample)
{
    return sample->live;
}

static uint64_t with_cached(const struct mw_sample *sample)
{
    return sample->live + sample->cached;
}

static uint64_t with_others(const struct mw_sample *sample)
{
    return sample->live + sample->cached + sample->others;
}

static uint64_t whole_cgroup(const struct mw_sample *sample)
{
    return sample->others;
}

static uint64_t highest_of(const struct mw_timeline *timeline, level_of *level)
{
    uint64_t highest = 0;

    for (uint32_t i = 0; i < timeline->count; i++)
        highest = mw_max(highest, level(&timeline->samples[i]));
    return highest;
}

/* A GPU is sampled as it changes, so its level holds until the next sample. */
static void put_area(const struct chart *chart, const struct mw_timeline *timeline, level_of *level,
                     const char *style, bool steps)
{
    if (!timeline->count)
        return;
    fprintf(chart->out, "<path class=\"%s\" d=\"M%.2f 100", style,
            x_of(chart, timeline->samples[0].ms));
    for (uint32_t i = 0; i < timeline->count; i++)
        fprintf(chart->out, steps ? "H%.2fV%.1f" : "L%.2f %.1f",
                x_of(chart, timeline->samples[i].ms), y_of(chart, level(&timeline->samples[i])));
    fputs("H100V100Z\"/>\n", chart->out);
}

/* What came and went between two samples. */
static void put_spikes(const struct chart *chart, const struct mw_timeline *timeline)
{
    fputs("<path class=\"spikes\" d=\"M0 100", chart->out);
    for (uint32_t i = 0; i < timeline->count; i++) {
        const struct mw_sample *sample = &timeline->samples[i];
        if (sample->peak > sample->live)
            fprintf(chart->out, "M%.2f %.1fV%.1f", x_of(chart, sample->ms),
                    y_of(chart, sample->live), y_of(chart, sample->peak));
    }
    fputs("\"/>", chart->out);
}

static void put_peak(const struct chart *chart, uint64_t ms, uint64_t bytes)
{
    double x = x_of(chart, ms), y = y_of(chart, bytes);

    fprintf(chart->out,
            "<div class=\"peak%s%s\" style=\"left:%.2f%%;top:%.2f%%\"><span>peak %s</span></div>",
            x > 50 ? " late" : "", y < 25 ? " high" : "", x, y, MW_SIZE(bytes));
}

static void put_moment(const struct chart *chart, uint64_t ms, const char *style, const char *label)
{
    double x = x_of(chart, ms);

    fprintf(chart->out, "<div class=\"moment %s%s\" style=\"left:%.2f%%\">", style,
            x > 50 ? " late" : "", x);
    if (label)
        fprintf(chart->out, "<span>%s</span>", label);
    fputs("</div>", chart->out);
}

void mw_put_gpu_chart(FILE *out, const struct mw_member *member, const struct mw_record *record,
                      uint32_t slot)
{
    const struct mw_device *device = &record->devices[slot];
    const struct mw_timeline *timeline = &record->timelines[slot];
    struct chart chart = plan(out, mw_max(highest_of(timeline, with_others), device->peak),
                              device->total, member->process.updated_ms);
    struct mw_text holding = {0};
    const char *label = "out of memory";

    fprintf(out, "<figure><figcaption><span><b>GPU %lu</b> ", device->ordinal);
    mw_put(out, MW_AS_HTML, device->name);
    fprintf(out, ", %s%s</span><span class=\"keys\">", MW_SIZE(device->total),
            member->cards[slot].is_stray ? ", another rank's card" : "");
    mw_add_holding(&holding, member->process.framework);
    put_key(out, "own", holding.chars);
    put_key(out, "cached", "cached");
    put_key(out, "others", "context and others");
    if (member->recovered_failures)
        put_key(out, "recovered", "recovered failure");
    open_plot(&chart, "tall", "GPU memory over time", "card");
    put_area(&chart, timeline, with_others, "others", true);
    put_area(&chart, timeline, with_cached, "cached", true);
    put_area(&chart, timeline, live, "own", true);
    put_spikes(&chart, timeline);
    close_shapes(&chart);
    for (uint32_t i = 0; i < record->failure_count; i++) {
        const struct mw_failure *failure = &record->failures[i];
        if (failure->device != device->ordinal)
            continue;
        bool is_final = mw_is_final(member, failure);
        put_moment(&chart, failure->ms, is_final ? "failure" : "recovered",
                   is_final ? label : NULL);
        label = is_final ? NULL : label;
    }
    if (device->peak)
        put_peak(&chart, device->peak_ms, device->peak);
    close_timeline(&chart);
}

/* The classes up to this one. A sample stands for the stretch that it ends. */
static void put_classes(const struct chart *chart, const struct mw_tensor_timeline *timeline,
                        uint64_t top_class)
{
    double x = x_of(chart, timeline->samples[0].ms);

    fprintf(chart->out, "<path class=\"%s\" d=\"M%.2f 100", mw_class_name(top_class),
            x > 0.5 ? x - 0.5 : 0);
    for (uint32_t i = 0; i < timeline->count; i++) {
        uint64_t level = 0;
        for (uint64_t j = 0; j <= top_class; j++)
            level += timeline->samples[i].held[j];
        fprintf(chart->out, "V%.1fH%.2f", y_of(chart, level), x_of(chart, timeline->samples[i].ms));
    }
    fputs("V100Z\"/>\n", chart->out);
}

void mw_put_tensor_chart(FILE *out, const struct mw_member *member, const struct mw_record *record,
                         uint32_t slot)
{
    const struct mw_device *device = &record->devices[slot];
    const struct mw_tensor_timeline *timeline = &record->tensor_timelines[slot];
    struct chart chart = plan(out, device->tensors.peak, device->total, member->process.updated_ms);

    if (!timeline->count)
        return;
    fprintf(out,
            "<figure><figcaption><span><b>Tensors</b> on GPU %lu, at the height of each moment"
            "</span><span class=\"keys\">",
            device->ordinal);
    for (uint64_t i = 0; i < MW_CLASSES; i++)
        put_key(out, mw_class_name(i), mw_class_name(i));
    open_plot(&chart, "tall", "Tensors over time, by class", "card");
    for (uint64_t i = MW_CLASSES; i--;)
        put_classes(&chart, timeline, i);
    close_shapes(&chart);
    put_peak(&chart, device->tensors.peak_ms, device->tensors.peak);
    close_timeline(&chart);
}

void mw_put_host_chart(FILE *out, const struct mw_member *member, const struct mw_record *record)
{
    const struct mw_timeline *timeline = &record->host_timeline;
    const struct mw_process *process = &member->process;
    uint64_t ceiling = mw_host_ceiling(member);
    uint64_t highest = mw_max(highest_of(timeline, whole_cgroup), process->host_peak);
    struct chart chart = plan(out, member->hit_host_limit ? mw_max(highest, ceiling) : highest,
                              ceiling, process->updated_ms);

    fputs("<figure><figcaption><span><b>Host</b> ", out);
    mw_put(out, MW_AS_HTML, process->host);
    if (ceiling)
        fprintf(out, ", %s%s", process->host_limit ? "limit " : "", MW_SIZE(ceiling));
    fputs("</span><span class=\"keys\">", out);
    put_key(out, "host", "resident");
    if (process->host_limit)
        put_key(out, "others", "whole cgroup");
    open_plot(&chart, member->card_count ? "short" : "tall", "Host memory over time",
              process->host_limit ? "cgroup limit" : "machine");
    put_area(&chart, timeline, whole_cgroup, "others", false);
    put_area(&chart, timeline, live, "host", false);
    put_spikes(&chart, timeline);
    close_shapes(&chart);
    if (member->hit_host_limit)
        put_moment(&chart, process->updated_ms, "failure",
                   member->fate == MW_FATE_KILLED ? "killed" : "probably killed");
    if (timeline->count)
        put_peak(&chart, member->host_peak_ms, process->host_peak);
    close_timeline(&chart);
}

static const struct mw_card *bar_of(const struct mw_member *member)
{
    return member->process.rank >= 0 ? mw_busiest_card(member) : NULL;
}

static void put_bar(const struct chart *chart, const struct mw_member *member, size_t place,
                    size_t count)
{
    uint64_t peak = bar_of(member)->device.peak;
    double pitch = 100 / (double)count, gap = count > 128 ? 0 : count > 8 ? 0.2 : 0.5;
    double y = y_of(chart, peak);

    fprintf(chart->out,
            "<rect class=\"%s\" x=\"%.3f\" y=\"%.1f\" width=\"%.3f\" height=\"%.1f\">"
            "<title>rank %ld: %s</title></rect>\n",
            member->final_failures ? "failed" : "own", ((double)place + gap / 2) * pitch, y,
            pitch * (1 - gap), 100 - y, member->process.rank, MW_SIZE(peak));
}

void mw_put_rank_chart(FILE *out, const struct mw_report *report)
{
    const struct mw_member *end = report->members + report->member_count;
    uint64_t highest = 0, total = 0;
    size_t count = 0, place = 0;
    bool any_failed = false;

    for (const struct mw_member *member = report->members; member < end; member++) {
        const struct mw_card *card = bar_of(member);
        if (!card)
            continue;
        count++;
        highest = mw_max(highest, card->device.peak);
        total = mw_max(total, card->device.total);
        any_failed |= member->final_failures > 0;
    }
    if (count < 2)
        return;
    struct chart chart = plan(out, highest, total, 0);
    fputs("<figure><figcaption><span><b>GPU peak</b> by rank</span><span class=\"keys\">", out);
    if (any_failed)
        put_key(out, "failed", "ran out of memory");
    open_plot(&chart, "short", "The GPU peak of each rank", "card");
    /* Failures go on top, where a thousand neighbours cannot hide them. */
    for (int failed = 0; failed < 2; failed++, place = 0)
        for (const struct mw_member *member = report->members; member < end; member++)
            if (bar_of(member) && ++place && (member->final_failures > 0) == failed)
                put_bar(&chart, member, place - 1, count);
    close_shapes(&chart);
    size_t step = count <= 8 ? 1 : (count + 4) / 5;
    for (const struct mw_member *member = report->members; member < end; member++)
        if (bar_of(member) && place++ % step == 0)
            fprintf(out, "<span class=\"tick\" style=\"left:%.2f%%\">%ld</span>",
                    100 * ((double)place - 0.5) / (double)count, member->process.rank);
    fputs("</div></figure>\n", out);
}
