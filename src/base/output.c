#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct {
  int descriptor;
  bool has_name;
  char name[PATH_MAX + 64];
} temporary_file;

/* The temporary file that has a name and is being written. Of several at once, only the first is known. */
static _Atomic(const char *) unfinished;

void osc_abandon_output(void) {
  const char *name = unfinished;
  if (name)
    unlink(name);
}

static void swap_unfinished(const char *expected, const char *name) {
  atomic_compare_exchange_strong(&unfinished, &expected, name);
}

static bool is_input(osc_file *const *inputs, size_t input_count, const struct stat *output) {
  struct stat input;
  for (size_t i = 0; i < input_count; i++)
    if (stat(inputs[i]->path, &input) == 0 && input.st_dev == output->st_dev && input.st_ino == output->st_ino)
      return true;
  return false;
}

static osc_status cannot_write(const char *path, osc_error *error) {
  return osc_fail(error, OSC_IO, "%s: cannot write it: %s", path, strerror(errno));
}

/* Where the system allows, the file has no name until it is whole, so a killed program leaves nothing behind. */
static bool open_temporary(const char *target, temporary_file *file) {
  size_t slash = osc_str_find_last(osc_cstr(target), "/");
  osc_str folder = slash == OSC_NONE ? osc_cstr("./") : (osc_str){target, slash + 1};
  *file = (temporary_file){.descriptor = -1};
#ifdef O_TMPFILE
  (void)snprintf(file->name, sizeof file->name, "%.*s", OSC_FMT(folder));
  if (access("/proc/self/fd", X_OK) == 0)
    file->descriptor = open(file->name, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  (void)snprintf(file->name, sizeof file->name, "%.*s.opscope-%d-%ld.tmp", OSC_FMT(folder), gettid(), now.tv_nsec);
  if (file->descriptor < 0) {
    swap_unfinished(NULL, file->name);
    file->descriptor = open(file->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    file->has_name = file->descriptor >= 0;
  }
  if (file->descriptor < 0)
    swap_unfinished(file->name, NULL);
  return file->descriptor >= 0;
}

static bool give_name(temporary_file *file) {
  char handle[64];
  (void)snprintf(handle, sizeof handle, "/proc/self/fd/%d", file->descriptor);
  file->has_name = file->has_name || linkat(AT_FDCWD, handle, AT_FDCWD, file->name, AT_SYMLINK_FOLLOW) == 0;
  return file->has_name;
}

static osc_status fill_and_close(const char *path, FILE *out, osc_content_writer *write, void *context,
                                 osc_error *error) {
  if (!out)
    return cannot_write(path, error);
  osc_status status = write(context, out, error);
  if (fflush(out) != 0 || ferror(out))
    status = cannot_write(path, error);
  return fclose(out) != 0 && status == OSC_OK ? cannot_write(path, error) : status;
}

osc_status osc_write_output(const char *path, osc_file *const *inputs, size_t input_count, osc_content_writer *write,
                            void *context, osc_error *error) {
  struct stat existing;
  bool exists = stat(path, &existing) == 0;
  if (exists && is_input(inputs, input_count, &existing))
    return osc_fail(error, OSC_USAGE, "%s is the input; choose another name for the output", path);
  if (exists && !S_ISREG(existing.st_mode))
    return fill_and_close(path, fopen(path, "we"), write, context, error);
  /* Renaming onto a link would replace the link, not the file. */
  char resolved[PATH_MAX];
  const char *target = exists && realpath(path, resolved) ? resolved : path;
  temporary_file file;
  if (!open_temporary(target, &file))
    return cannot_write(path, error);
  if (exists)
    fchmod(file.descriptor, existing.st_mode & 0777);
  int copy = fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0);
  osc_status status = fill_and_close(path, copy < 0 ? NULL : fdopen(copy, "w"), write, context, error);
  if (osc_check_files_are_whole(inputs, input_count, error) != OSC_OK)
    status = OSC_IO;
  if (status == OSC_OK && (!give_name(&file) || rename(file.name, target) != 0))
    status = cannot_write(path, error);
  if (status != OSC_OK && file.has_name)
    unlink(file.name);
  swap_unfinished(file.name, NULL);
  close(file.descriptor);
  return status;
}

osc_status osc_make_folder(const char *folder, osc_error *error) {
  char start[PATH_MAX];
  int cause = ENAMETOOLONG;
  for (size_t end = 1, size = strlen(folder); end <= size && size < sizeof start; end++) {
    if (folder[end] != '/' && folder[end] != '\0')
      continue;
    (void)snprintf(start, end + 1, "%s", folder);
    cause = mkdir(start, 0777) == 0 ? 0 : errno;
  }
  struct stat made;
  if (stat(folder, &made) == 0 && S_ISDIR(made.st_mode))
    return OSC_OK;
  return osc_fail(error, OSC_IO, "%s: cannot make the folder: %s", folder, strerror(cause ? cause : errno));
}

static osc_status put_bytes(void *context, FILE *out, osc_error *error) {
  const osc_str *bytes = context;
  (void)fwrite(bytes->data, 1, bytes->size, out);
  return OSC_OK;
}

osc_status osc_write_bytes(const char *path, osc_str bytes, osc_error *error) {
  return osc_write_output(path, NULL, 0, put_bytes, &bytes, error);
}
