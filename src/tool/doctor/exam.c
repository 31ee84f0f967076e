#include "tool/doctor/exam.h"

#include <stdarg.h>
#include <unistd.h>

#include "base/text.h"
#include "tool/common.h"

static void send_to_doctor(const struct mw_exam *exam, const struct mw_check *check, bool is_step)
{
    struct mw_dispatch dispatch = {is_step, *check, exam->facts};

    for (size_t sent = 0; sent < sizeof dispatch;) {
        ssize_t length = write(exam->channel, (char *)&dispatch + sent, sizeof dispatch - sent);
        if (length < 0 && errno != EINTR)
            _exit(MW_STATUS_NO_RESULT);
        sent += length > 0 ? length : 0;
    }
}

void mw_add_check(struct mw_exam *exam, const struct mw_check *check)
{
    struct mw_check *place = MW_APPEND(exam->checks, exam->check_count);

    for (; place > exam->checks && place[-1].topic > check->topic; place--)
        *place = place[-1];
    *place = *check;
}

void mw_note(struct mw_exam *exam, enum mw_topic topic, enum mw_result result, const char *remedy,
             const char *format, ...)
{
    struct mw_check check = {.topic = topic, .result = result};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(check.finding, sizeof check.finding, format, arguments);
    va_end(arguments);
    mw_copy_text(check.remedy, sizeof check.remedy, remedy ? remedy : "");
    if (exam->channel)
        send_to_doctor(exam, &check, false);
    else
        mw_add_check(exam, &check);
}

void mw_begin_step(struct mw_exam *exam, enum mw_topic topic, const char *doing, const char *remedy)
{
    struct mw_check step = {.topic = topic};

    mw_copy_text(step.finding, sizeof step.finding, doing);
    mw_copy_text(step.remedy, sizeof step.remedy, remedy);
    send_to_doctor(exam, &step, true);
}

bool mw_has_topic(const struct mw_exam *exam, enum mw_topic topic)
{
    for (size_t i = 0; i < exam->check_count; i++)
        if (exam->checks[i].topic == topic)
            return true;
    return false;
}

bool mw_has_result(const struct mw_exam *exam, enum mw_topic topic, enum mw_result result)
{
    for (size_t i = 0; i < exam->check_count; i++)
        if (exam->checks[i].topic == topic && exam->checks[i].result == result)
            return true;
    return false;
}

size_t mw_count_results(const struct mw_exam *exam, enum mw_result result)
{
    size_t count = 0;

    for (size_t i = 0; i < exam->check_count; i++)
        count += exam->checks[i].result == result;
    return count;
}
