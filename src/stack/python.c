#include "stack/python.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/objects.h"
#include "stack/hash.h"
#include "stack/native.h"

enum { OLDEST_MINOR = 8, MOST_STEPS = 50000, LONGEST_NAME = 4096, LONGEST_LINE_TABLE = 1 << 22 };

/* Byte offsets that all the known versions share. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    TYPE_BASIC_SIZE = 32,
    CELL_CONTENT = 16,
    BYTES_DATA = 32,
    STR_STATE = 32,
};
enum { STR_COMPACT = 1 << 5, STR_ASCII = 1 << 6, FIRST_OWNER_WITHOUT_CODE = 3, TAG_BITS = 3 };

/* Byte offsets in CPython's private structures, on 64-bit machines. */
static const struct layout {
    uint8_t top;                                /* in the thread state */
    int8_t within_top;                          /* in the _PyCFrame between, or -1 */
    uint8_t previous, code, instruction, owner; /* in a frame; 0 for no owner */
    uint8_t first_line, file, function, lines;  /* in a code object */
    uint8_t bytecode;                           /* the same; 0 where it is held apart */
    uint8_t ascii_data, wide_data;              /* in a compact str */
    uint8_t argument_count;                     /* in a code object */
    uint16_t locals;                            /* in a frame */
} layouts[] = {
    {24, -1, 24, 32, 104, 0, 40, 104, 112, 120, 0, 48, 72, 16, 360}, /* 3.8 */
    {24, -1, 24, 32, 104, 0, 40, 104, 112, 120, 0, 48, 72, 16, 360},
    {24, -1, 24, 32, 96, 0, 40, 104, 112, 120, 0, 48, 72, 16, 352},
    {56, 8, 48, 32, 56, 0, 72, 112, 120, 136, 184, 48, 72, 56, 72},
    {56, 0, 8, 0, 56, 70, 68, 112, 120, 136, 192, 40, 56, 52, 72},
    {72, -1, 8, 0, 56, 70, 68, 112, 120, 136, 200, 40, 56, 52, 72},
    {72, -1, 8, 0, 56, 74, 68, 112, 120, 136, 208, 40, 56, 52, 80}, /* 3.14 */
};

/* Never changed once it is published. */
struct mw_interpreter {
    const struct layout *layout;
    unsigned minor;
    bool may_unload;
    int (*is_initialised)(void);
    void *(*this_thread)(void);
    uintptr_t frame_type, code_type, str_type, bytes_type, cell_type;
    struct mw_python_api api;
    uintptr_t bias;
    uint64_t path_hash;
};

static _Atomic(const struct mw_interpreter *) found;

static bool defines(const struct mw_object *object, void *name)
{
    return mw_object_symbol(object, name);
}

/* A program that embeds Python may hold the only copy of a type that is in use. */
static uintptr_t type_named(const struct mw_object *python, const char *name)
{
    void *first = mw_first_symbol(name);

    return (uintptr_t)(first ? first : mw_object_symbol(python, name));
}

/* 0 for anything but Python 3 past its betas, during which the layouts change. */
static unsigned minor_version(const struct mw_object *python)
{
    enum { RELEASE_CANDIDATE = 0xc };
    const unsigned long *number = mw_object_symbol(python, "Py_Version"); /* since 3.11 */
    const char *(*describe)(void) = mw_object_symbol(python, "Py_GetVersion");

    if (number)
        return *number >> 24 == 3 && (*number >> 4 & 15) >= RELEASE_CANDIDATE ? *number >> 16 & 255
                                                                              : 0;
    const char *text = describe ? describe() : "";
    return strncmp(text, "3.", 2) == 0 ? (unsigned)mw_number_at(text + 2) : 0;
}

static bool examine(const struct mw_object *python, struct mw_interpreter *out)
{
    /* Free-threaded and debug builds. */
    static const char *const marks[] = {"_Py_DecRefShared", "_Py_NegativeRefcount"};
    unsigned minor = minor_version(python);

    for (size_t i = 0; i < MW_COUNT(marks); i++)
        if (mw_object_symbol(python, marks[i]))
            return false;
    if (minor - OLDEST_MINOR >= MW_COUNT(layouts))
        return false;
    *out = (struct mw_interpreter){
        .layout = &layouts[minor - OLDEST_MINOR],
        .minor = minor,
        .is_initialised = mw_object_symbol(python, "Py_IsInitialized"),
        .this_thread = mw_object_symbol(python, "PyGILState_GetThisThreadState"),
        .frame_type = type_named(python, "PyFrame_Type"),
        .code_type = type_named(python, "PyCode_Type"),
        .str_type = type_named(python, "PyUnicode_Type"),
        .bytes_type = type_named(python, "PyBytes_Type"),
        .cell_type = type_named(python, "PyCell_Type"),
        .api = {mw_object_symbol(python, "PyDict_Next"), type_named(python, "PyDict_Type"),
                type_named(python, "_Py_FalseStruct"), minor},
        .may_unload = !mw_object_is_initial(python),
        .bias = python->bias,
        .path_hash = mw_hash_bytes(0, python->path, strlen(python->path)),
    };
    return out->is_initialised && out->this_thread && out->frame_type && out->code_type &&
           out->str_type && out->bytes_type &&
           (!out->layout->bytecode ||
            *(const size_t *)(out->code_type + TYPE_BASIC_SIZE) == out->layout->bytecode);
}

static const struct mw_interpreter *loaded(void)
{
    const struct mw_interpreter *python = found;
    struct mw_native_object object;

    if (!python || !python->may_unload)
        return python;
    bool is_same = mw_native_object_at((uintptr_t)python->this_thread, &object) &&
                   object.bias == python->bias && object.path_hash == python->path_hash;
    return is_same ? python : NULL;
}

void mw_python_look(void)
{
    /* A reader may still hold an earlier one, so none is used twice. */
    static struct mw_interpreter interpreters[16];
    static atomic_uint used;
    struct mw_interpreter python;
    struct mw_object object;

    if (loaded() || used >= MW_COUNT(interpreters) ||
        !mw_object_find(defines, "PyGILState_GetThisThreadState", &object) ||
        !examine(&object, &python))
        return;
    unsigned slot = used++;
    if (slot < MW_COUNT(interpreters)) {
        interpreters[slot] = python;
        found = &interpreters[slot];
    }
}

bool mw_python_is_known(void)
{
    return found;
}

bool mw_python_runs(void)
{
    const struct mw_interpreter *python = loaded();

    return python && python->is_initialised();
}

uintptr_t mw_python_thread(void)
{
    return mw_python_runs() ? (uintptr_t)found->this_thread() : 0;
}

/* Gives zeros where it fails. */
MW_INLINE bool peek(const struct mw_python_walk *walk, uintptr_t address, void *out, size_t size)
{
    enum { NULL_PAGE = 4096 };

    if (address >= NULL_PAGE && !walk->copies) {
        memcpy(out, (const void *)address, size);
        return true;
    }
    if (address >= NULL_PAGE &&
        syscall(SYS_pread64, walk->memory, out, size, address) == (long)size)
        return true;
    memset(out, 0, size);
    return false;
}

static uintptr_t word_at(const struct mw_python_walk *walk, uintptr_t address)
{
    uintptr_t word;

    peek(walk, address, &word, sizeof word);
    return word;
}

static int32_t int_at(const struct mw_python_walk *walk, uintptr_t address)
{
    int32_t number;

    peek(walk, address, &number, sizeof number);
    return number;
}

static bool has_type(const struct mw_python_walk *walk, uintptr_t object, uintptr_t type)
{
    return object % sizeof(void *) == 0 && word_at(walk, object + OBJECT_TYPE) == type;
}

/* Finalisation frees the states of daemon threads under them, but lowers this flag first. So what
 * was read before the flag is seen up may be followed. */
static bool still_runs(const struct mw_python_walk *walk)
{
    atomic_thread_fence(memory_order_acquire);
    return walk->interpreter->is_initialised();
}

void mw_python_begin_other(struct mw_python_walk *walk, uintptr_t thread, int memory,
                           struct mw_python_copies *copies)
{
    *walk = (struct mw_python_walk){.interpreter = found, .copies = copies, .memory = memory};
    if (!thread)
        return;
    const struct layout *layout = walk->interpreter->layout;
    walk->next = word_at(walk, thread + layout->top);
    if (layout->within_top >= 0)
        walk->next = still_runs(walk) ? word_at(walk, walk->next + layout->within_top) : 0;
}

void mw_python_begin(struct mw_python_walk *walk, uintptr_t thread)
{
    mw_python_begin_other(walk, thread, -1, NULL);
}

static struct mw_python_name name_of(const struct mw_python_walk *walk, uintptr_t str, void *copy,
                                     size_t capacity)
{
    const struct layout *layout = walk->interpreter->layout;
    const struct mw_python_name unknown = {"?", 1, 1};

    if (!has_type(walk, str, walk->interpreter->str_type))
        return unknown;
    uint32_t state = (uint32_t)int_at(walk, str + STR_STATE), width = state >> 2 & 7;
    if (!(state & STR_COMPACT) || (width != 1 && width != 2 && width != 4))
        return unknown;
    size_t length = word_at(walk, str + OBJECT_LENGTH);
    size_t kept = mw_min(length, copy ? capacity / width : LONGEST_NAME);
    uintptr_t chars = str + (state & STR_ASCII ? layout->ascii_data : layout->wide_data) +
                      (length - kept) * width;
    if (copy && !peek(walk, chars, copy, kept * width))
        return unknown;
    return (struct mw_python_name){copy ? copy : (const void *)chars, (uint32_t)kept, width};
}

bool mw_python_step(struct mw_python_walk *walk)
{
    const struct mw_interpreter *python = walk->interpreter;
    struct mw_python_copies *copies = walk->copies;

    while (walk->next && walk->steps++ < MOST_STEPS && still_runs(walk)) {
        const struct layout *layout = python->layout;
        uint8_t owner = 0;

        walk->frame = walk->next;
        if (!layout->bytecode && !has_type(walk, walk->frame, python->frame_type))
            break;
        walk->next = word_at(walk, walk->frame + layout->previous);
        if (layout->owner)
            peek(walk, walk->frame + layout->owner, &owner, sizeof owner);
        if (owner >= FIRST_OWNER_WITHOUT_CODE)
            continue;
        walk->code = word_at(walk, walk->frame + layout->code) & ~(uintptr_t)TAG_BITS;
        if (!has_type(walk, walk->code, python->code_type))
            break;
        uintptr_t file = word_at(walk, walk->code + layout->file);
        uintptr_t function = word_at(walk, walk->code + layout->function);
        /* Since 3.13, a frame with "__init__" for both names sits under a constructor's. */
        if (file == function)
            continue;
        walk->file = name_of(walk, file, copies ? copies->file : NULL, sizeof copies->file);
        walk->function =
            name_of(walk, function, copies ? copies->function : NULL, sizeof copies->function);
        return true;
    }
    walk->next = 0;
    return false;
}

static uint64_t place_in(const struct layout *layout, uintptr_t frame)
{
    uint64_t instruction = *(const uint32_t *)(frame + layout->instruction);

    return *(const uintptr_t *)(frame + layout->code) ^ instruction << 32;
}

void mw_python_skim(struct mw_python_skim *skim)
{
    struct mw_python_walk walk;
    unsigned count = 0;
    uint64_t hash = 0;

    mw_python_begin(&walk, mw_python_thread());
    if (walk.next && still_runs(&walk)) {
        const struct layout layout = *walk.interpreter->layout;
        for (uintptr_t frame = walk.next; frame && count < MW_MOST_SKIMMED;) {
            skim->frames[count++] = frame;
            hash = (hash << 7 | hash >> 57) * 5 + place_in(&layout, frame);
            frame = *(const uintptr_t *)(frame + layout.previous);
        }
        skim->innermost = place_in(&layout, walk.next);
    }
    skim->count = count;
    skim->hash = mw_hash_word(0, hash);
}

uint64_t mw_python_fingerprint(uintptr_t frame)
{
    const struct mw_python_walk walk = {.interpreter = found};
    const struct layout *layout = walk.interpreter->layout;
    uintptr_t code = word_at(&walk, frame + layout->code) & ~(uintptr_t)TAG_BITS;

    if (!has_type(&walk, code, walk.interpreter->code_type))
        return 0;
    /* Generated files and a notebook's cells differ in the ends of their names. */
    struct mw_python_name file = name_of(&walk, word_at(&walk, code + layout->file), NULL, 0);
    size_t size = (size_t)file.length * file.width, tail = mw_min(size, 16);
    uint64_t lines = word_at(&walk, word_at(&walk, code + layout->lines) + OBJECT_LENGTH);
    return mw_hash_bytes(lines << 32 | (uint32_t)int_at(&walk, code + layout->first_line),
                         (const char *)file.chars + size - tail, tail);
}

uintptr_t mw_python_self(uintptr_t frame)
{
    const struct mw_python_walk walk = {.interpreter = found};
    const struct layout *layout = walk.interpreter->layout;
    uintptr_t code = word_at(&walk, frame + layout->code) & ~(uintptr_t)TAG_BITS;

    if (!has_type(&walk, code, walk.interpreter->code_type) ||
        int_at(&walk, code + layout->argument_count) < 1)
        return 0;
    uintptr_t self = word_at(&walk, frame + layout->locals) & ~(uintptr_t)TAG_BITS;
    return self && has_type(&walk, self, walk.interpreter->cell_type)
               ? word_at(&walk, self + CELL_CONTENT)
               : self;
}

const struct mw_python_api *mw_python_api(void)
{
    return &found->api;
}

bool mw_python_str_is(uintptr_t object, const char *text)
{
    struct mw_python_name name =
        name_of(&(struct mw_python_walk){.interpreter = found}, object, NULL, 0);

    return name.width == 1 && name.length == strlen(text) &&
           memcmp(name.chars, text, name.length) == 0;
}

/* Line tables are decoded here because PyCode_Addr2Line cannot be given another thread's code, and
 * reads tables that a tracer may be building. */
struct table {
    const struct mw_python_walk *walk;
    uintptr_t data;
    size_t at, length;
    uint8_t window[256];
};

static uint8_t next_byte(struct table *table)
{
    size_t within = table->at % sizeof table->window;

    if (table->at >= table->length)
        return 0;
    if (!within && !peek(table->walk, table->data + table->at, table->window,
                         mw_min(sizeof table->window, table->length - table->at)))
        table->length = 0;
    table->at++;
    return table->window[within];
}

/* Pairs of a step in the bytecode and a step in lines. In 3.10 the line's step comes first. */
static uint32_t line_from_pairs(struct table *table, uint32_t line, int64_t offset, bool line_first)
{
    for (int64_t end = 0; table->at < table->length && end <= offset;) {
        end += next_byte(table);
        int8_t step = (int8_t)next_byte(table);
        if (line_first ? step != INT8_MIN : end <= offset)
            line += (uint32_t)step;
    }
    return line;
}

static int32_t next_signed(struct table *table)
{
    uint32_t value = 0, byte = 64;

    for (unsigned shift = 0; byte & 64 && shift < 32; shift += 6) {
        byte = next_byte(table);
        value |= (byte & 63) << shift;
    }
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

/* Since 3.11. Only an entry's first byte has its top bit set; it holds a form and a length. */
static uint32_t line_from_locations(struct table *table, uint32_t line, int64_t offset)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };

    for (int64_t end = 0; table->at < table->length && end <= offset;) {
        unsigned head = next_byte(table), form = head >> 3 & 15;
        if (!(head & 128))
            continue;
        end += 2 * (int64_t)((head & 7) + 1);
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += (uint32_t)next_signed(table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
    }
    return line;
}

uint32_t mw_python_line(const struct mw_python_walk *walk)
{
    const struct mw_interpreter *python = walk->interpreter;
    const struct layout *layout = python->layout;
    uintptr_t instruction = walk->frame + layout->instruction;

    if (!still_runs(walk))
        return 0;
    uint32_t first = (uint32_t)int_at(walk, walk->code + layout->first_line);
    uintptr_t bytes = word_at(walk, walk->code + layout->lines);
    if (!has_type(walk, bytes, python->bytes_type))
        return first;
    struct table table = {
        .walk = walk,
        .data = bytes + BYTES_DATA,
        .length = mw_min(word_at(walk, bytes + OBJECT_LENGTH), LONGEST_LINE_TABLE),
    };
    if (layout->bytecode)
        return line_from_locations(
            &table, first, (int64_t)(word_at(walk, instruction) - walk->code - layout->bytecode));
    bool counts_words = python->minor == 10;
    return line_from_pairs(
        &table, first, (int64_t)int_at(walk, instruction) * (counts_words ? 2 : 1), counts_words);
}

static uint32_t character(struct mw_python_name name, size_t index)
{
    enum { REPLACEMENT = 0xfffd };
    uint32_t value = name.width == 1   ? ((const uint8_t *)name.chars)[index]
                     : name.width == 2 ? ((const uint16_t *)name.chars)[index]
                                       : ((const uint32_t *)name.chars)[index];

    return !value || value > 0x10ffff || (value >= 0xd800 && value < 0xe000) ? REPLACEMENT : value;
}

static unsigned utf8_length(uint32_t value)
{
    return 1U + (value >= 0x80) + (value >= 0x800) + (value >= 0x10000);
}

void mw_python_text(struct mw_python_name name, char *text, size_t capacity)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t first = name.length, room = capacity - sizeof "...";

    for (; first && utf8_length(character(name, first - 1)) <= room; first--)
        room -= utf8_length(character(name, first - 1));
    if (first)
        text = stpcpy(text, "...");
    for (size_t i = first; i < name.length; i++) {
        uint32_t value = character(name, i);
        unsigned left = utf8_length(value) - 1;
        *text++ = (char)(leads[left + 1] | value >> 6 * left);
        while (left--)
            *text++ = (char)(0x80 | (value >> 6 * left & 63));
    }
    *text = '\0';
}
