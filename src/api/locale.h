/* The host program's locale may have decimal commas. It is set aside for this thread alone. */
#ifndef OSC_API_LOCALE_H
#define OSC_API_LOCALE_H

#include <locale.h>

typedef struct {
  locale_t own;
  locale_t previous;
} osc_locale_guard;

static inline osc_locale_guard osc_use_plain_numbers(void) {
  locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  return (osc_locale_guard){own, uselocale(own)};
}

static inline void osc_restore_locale(osc_locale_guard guard) {
  uselocale(guard.previous);
  if (guard.own)
    freelocale(guard.own);
}

#endif
