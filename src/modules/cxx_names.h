/* What a mangled name says about a C++ symbol. */
#pragma once

#include <stdbool.h>

#define MW_CXX_SONAME "libstdc++.so.6"

/* std::ctype<char>::id. Every copy with locales exports it, and the loader does not unify it. */
#define MW_CXX_LOCALE_STATE "_ZNSt5ctypeIcE2idE"

/* Whether it could be libstdc++'s, or an instance of one of its templates. */
bool mw_name_may_be_std(const char *name);

/* The id of a standard facet, or its guard. */
bool mw_name_is_facet_id(const char *name);

/* Before GCC 9 this part was linked statically, with the same names and another layout. */
bool mw_name_is_filesystem(const char *name);

/* operator new and delete, which the standard lets any module replace. */
bool mw_name_is_new_or_delete(const char *name);

/* A vtable or type information: data that holds no state. */
bool mw_name_describes_a_type(const char *name);

/* A member of a class of namespace std that is no template. */
bool mw_name_is_plain_member(const char *name);

/* Whether both are members of one class of namespace std. */
bool mw_names_share_a_class(const char *one, const char *other);

/* Bits. A name of neither string class gives 0. */
enum { MW_OLD_STRINGS = 1, MW_NEW_STRINGS = 2 };
unsigned mw_name_string_abi(const char *name);
