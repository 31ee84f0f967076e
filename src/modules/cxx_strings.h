/* Modules that were built under different string ABIs. A class that merely holds a std::string has
 * one name under both and two layouts, as the scanner of std::regex has. */
#pragma once

#include "modules/references.h"

/* The bits of cxx_names.h for the string classes that the object uses. */
unsigned mw_string_abi(const struct mw_object *object);

/* What is known of one module and of the objects that have taken its references. Start with zeros.
 */
struct mw_string_abis {
    unsigned own, count;
    struct mw_captor {
        struct mw_object object;
        bool differs, shares_state;
    } captors[8];
};

enum mw_string_judgement { MW_LEAVE_BOUND, MW_BIND_TO_OWN, MW_CANNOT_CURE };

/* For a symbol that the module defines, and that is bound to another object's definition. */
enum mw_string_judgement mw_judge_capture(struct mw_string_abis *known,
                                          const struct mw_object *module,
                                          const struct mw_reference *reference);
