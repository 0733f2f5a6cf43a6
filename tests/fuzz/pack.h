/* A fuzzer has one input, and a checkpoint is several files. An input that starts with OSC_PACK_MARK is therefore a
 * pack: each member is the mark, a name, a line end and the content. Any other input is one file.
 *
 * The first member is the path that is read, and "." stands for the folder. `diff` takes the member "compared" as its
 * second path, and the member "typed" holds options. */
#ifndef OSC_TESTS_FUZZ_PACK_H
#define OSC_TESTS_FUZZ_PACK_H

#include "base/str.h"

#define OSC_PACK_MARK "\n@@@ "

enum { MOST_MEMBERS = 8 };

typedef struct {
  osc_str name;
  osc_str content;
} member;

typedef struct {
  member items[MOST_MEMBERS];
  size_t count;
} pack;

static inline pack unpack(osc_str input) {
  if (!osc_str_starts(input, OSC_PACK_MARK))
    return (pack){{{osc_cstr("input"), input}}, 1};
  pack members = {0};
  osc_str rest = osc_str_from(input, strlen(OSC_PACK_MARK));
  while (rest.data && members.count < MOST_MEMBERS) {
    osc_str content = osc_str_split(&rest, OSC_PACK_MARK);
    osc_str name = osc_str_before(content, "\n");
    members.items[members.count++] = (member){name, osc_str_from(content, name.size + 1)};
  }
  return members;
}

#endif
