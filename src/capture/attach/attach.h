/* Captures from the profiler servers of running programs. */
#ifndef OSC_CAPTURE_ATTACH_ATTACH_H
#define OSC_CAPTURE_ATTACH_ATTACH_H

#include "capture/log_folder.h"

typedef struct {
  osc_texts addresses;
  double duration;           /* in seconds */
  double timeout;            /* for the answer, once the capture is over */
  const char *server_folder; /* what the servers call the log folder; NULL if they call it the same */
} osc_attach_plan;

typedef struct {
  const char *run; /* its folder */
  size_t saved;
  osc_texts problems; /* one for each worker that gave no profile */
} osc_attachment;

/* Adds the addresses of a list such as "grpc://a:6009,b:6009", each as HOST:PORT. */
osc_status osc_add_addresses(osc_arena *arena, const char *list, osc_texts *addresses, osc_error *error);

/* A first SIGINT or SIGTERM ends the capture early and keeps it, and a second abandons it. */
osc_status osc_attach(osc_arena *arena, const osc_attach_plan *plan, const osc_log_folder *folder,
                      osc_attachment *attachment, osc_error *error);

#endif
