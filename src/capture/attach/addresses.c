/* Reads servers' addresses. They go into a URL and a file's name, so nothing but a host and a port may pass. */
#include "capture/attach/attach.h"

enum { MOST_PORT = 65535, MOST_WORKERS = 512, LONGEST_HOST = 200 };

static bool is_host(osc_str host) {
  bool is_ipv6 = host.size > 2 && osc_str_starts(host, "[") && osc_str_ends(host, "]");
  osc_str name = is_ipv6 ? (osc_str){host.data + 1, host.size - 2} : host;
  for (size_t i = 0; name.data && i < name.size; i++) {
    char c = name.data[i];
    if (!osc_is_digit(c) && !osc_is_lower(c) && !osc_is_upper(c) && !strchr(is_ipv6 ? ":." : "._-", c))
      return false;
  }
  return name.size <= LONGEST_HOST;
}

/* A port alone is on this machine. */
static const char *plain_address(osc_arena *arena, osc_str text) {
  if (osc_str_find_nocase(text, osc_cstr("grpc://")) == 0 || osc_str_find_nocase(text, osc_cstr("http://")) == 0)
    text = osc_str_from(text, strlen("grpc://"));
  text.size -= osc_str_ends(text, "/");
  osc_str host = osc_str_head(text, osc_str_has(text, ":") ? osc_str_find_last(text, ":") : 0);
  int64_t port = 0;
  if (!is_host(host) || !osc_str_to_int(osc_str_after_last(text, ":"), &port) || port < 1 || port > MOST_PORT)
    return NULL;
  return osc_printf(arena, "%.*s:%d", OSC_FMT(host.size ? host : osc_cstr("localhost")), (int)port);
}

osc_status osc_add_addresses(osc_arena *arena, const char *list, osc_texts *addresses, osc_error *error) {
  for (osc_str rest = osc_cstr(list); rest.data;) {
    osc_str text = osc_str_trimmed(osc_str_split(&rest, ","));
    if (text.size == 0 && addresses->count)
      continue;
    const char *address = plain_address(arena, text);
    if (!address)
      return osc_fail(error, OSC_USAGE, "'%.*s' is not HOST:PORT, such as localhost:6009 or [::1]:6009", OSC_FMT(text));
    OSC_EACH (earlier, addresses)
      if (strcmp(*earlier, address) == 0)
        return osc_fail(error, OSC_USAGE, "%s is given twice", address);
    if (addresses->count == MOST_WORKERS)
      return osc_fail(error, OSC_USAGE, "attach takes at most %d workers", MOST_WORKERS);
    if (!OSC_PUSH(arena, addresses, address))
      return osc_no_memory(error);
  }
  return OSC_OK;
}
