/* A view that fills the terminal, and leaves it as it was. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Whether stdout is a terminal that can do this, and ours to draw on. */
bool mw_has_screen(void);

/* Draws each second, until q or Ctrl-C. Lines that are too long are cut. */
void mw_run_screen(const char *title, void (*draw)(FILE *out, size_t most_lines));
