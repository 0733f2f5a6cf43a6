/* Unary gRPC calls without TLS, many at once, through libcurl's HTTP/2. */
#ifndef OSC_CAPTURE_ATTACH_GRPC_H
#define OSC_CAPTURE_ATTACH_GRPC_H

#include "base/arena.h"

typedef enum {
  OSC_GRPC_UNDER_WAY,
  OSC_GRPC_ANSWERED,
  OSC_GRPC_REFUSED,     /* with a status other than OK */
  OSC_GRPC_TURNED_AWAY, /* before the request was sent, in which case libcurl drops the status */
  OSC_GRPC_UNREACHABLE,
  OSC_GRPC_TIMED_OUT,
  OSC_GRPC_BROKEN /* the connection was lost, or the answer is not gRPC */
} osc_grpc_outcome;

enum { OSC_GRPC_ALREADY_EXISTS = 6, OSC_GRPC_UNIMPLEMENTED = 12 };

typedef struct {
  osc_grpc_outcome outcome;
  int64_t status;
  const char *message; /* the server's or libcurl's account of a failure */
  osc_str reply;
} osc_grpc_result;

typedef struct osc_grpc_client osc_grpc_client;

osc_status osc_grpc_open(osc_arena *arena, osc_grpc_client **client, osc_error *error);

/* Abandons the calls that are under way. Results live on in the arena. */
void osc_grpc_close(osc_grpc_client *client);

/* `address` is HOST:PORT, and `method` is "package.Service/Name". Returns NULL when out of memory. */
const osc_grpc_result *osc_grpc_start(osc_grpc_client *client, const char *address, const char *method, osc_str request,
                                      double timeout_seconds);

/* True once every call has ended; false as soon as the descriptor can be read. */
bool osc_grpc_wait(osc_grpc_client *client, int descriptor);

#endif
