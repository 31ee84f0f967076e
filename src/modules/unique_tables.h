/* Two modules that each hold a copy of one C++ library, such as protobuf, run their own code, but
 * the loader gives both the first copy's STB_GNU_UNIQUE objects, even under RTLD_LOCAL. Tables of
 * offsets and functions are among those, and are wrong for a copy whose std::string has another
 * layout. So the process gets one such table for each string ABI. */
#pragma once

/* For the objects from this position on, which are bound and have yet to run their constructors.
 * Hold the loader's lock. */
void mw_unique_tables_separate(unsigned first);

/* Before a dlclose. The loader does not know that one object now uses another's table. */
void mw_unique_tables_pin(void);
