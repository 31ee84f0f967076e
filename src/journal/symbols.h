/* Names for native frames. */
#pragma once

/* Names the native frames of new sites from their files' symbol tables, and settles which frame is
 * the user's own. It reads files, so it is left until sites are shown. Call it with no lock held.
 */
void mw_sites_resolve(void);

void mw_symbols_after_fork(void);
