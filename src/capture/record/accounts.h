/* Each process that saves a capture leaves an account of it in the hook's folder (see store.py). */
#ifndef OSC_CAPTURE_RECORD_ACCOUNTS_H
#define OSC_CAPTURE_RECORD_ACCOUNTS_H

#include "capture/record/record.h"

/* Keeps the best captures, and removes those of lesser processes, such as a launcher or an input worker. */
void osc_settle_accounts(osc_arena *arena, const char *hook_folder, const osc_log_folder *folder,
                         osc_recording *recording);

#endif
