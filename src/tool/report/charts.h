/* The page's charts. Shapes are SVG that stretches, and labels are HTML that does not. */
#pragma once

#include "tool/report/report.h"

void mw_put_gpu_chart(FILE *out, const struct mw_member *member, const struct mw_record *record,
                      uint32_t slot);
/* Nothing unless tensors were seen. */
void mw_put_tensor_chart(FILE *out, const struct mw_member *member, const struct mw_record *record,
                         uint32_t slot);
void mw_put_host_chart(FILE *out, const struct mw_member *member, const struct mw_record *record);

/* A bar for the GPU peak of each rank. Nothing unless there are several. */
void mw_put_rank_chart(FILE *out, const struct mw_report *report);
