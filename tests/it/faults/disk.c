// Preloaded into the server, this stands between SQLite and the disk. `disk.rs` drives it through the folder that
// FAULTY_DISK names:
//
//   plan    which calls are to fail, or to be the server's last
//   struck  one byte for each call that the plan has struck
//   trace   if it exists: every write, truncation and sync, from which a power cut is worked out

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum file { DATABASE, LOG, OTHER };
enum call { WRITE, SYNC };
enum effect { NONE, KILL, FULL, FAIL_AFTERWARDS, SYNC_OFF };
enum record { WRITTEN, TRUNCATED, SYNCED, DROPPED };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int plan = -1, struck = -1, trace = -1;
// Linux reports a failed write-back once to each descriptor of the file.
static unsigned failures[OTHER], failures_seen[1 << 16];

static int open_in(const char *folder, const char *name, int flags) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return open(path, flags | O_CLOEXEC);
}

__attribute__((constructor)) static void start(void) {
  const char *folder = getenv("FAULTY_DISK");
  if (!folder) abort();
  plan = open_in(folder, "plan", O_RDONLY);
  struck = open_in(folder, "struck", O_WRONLY | O_APPEND);
  trace = open_in(folder, "trace", O_WRONLY | O_APPEND);
}

static enum file file_of(int fd) {
  char link[32], path[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
  if (name && !strcmp(name, "/rehook.db")) return DATABASE;
  if (name && !strcmp(name, "/rehook.db-wal")) return LOG;
  return OTHER;
}

// Both of these need the lock.
static enum effect effect_on(enum call call, enum file file) {
  static uint8_t serial;
  static unsigned passed;
  struct { uint8_t serial, effect, call, file, after; } now;
  if (pread(plan, &now, sizeof now, 0) != sizeof now) abort();
  if (now.serial != serial) serial = now.serial, passed = 0;
  if (now.effect == SYNC_OFF) return call == SYNC ? SYNC_OFF : NONE;
  if (now.effect == NONE || now.call != call || now.file != file || passed++ < now.after) return NONE;
  if (write(struck, "!", 1) != 1) abort();
  if (now.effect == KILL) kill(getpid(), SIGKILL);
  return now.effect;
}

static void note(enum record kind, enum file file, uint64_t at, const void *data, size_t length) {
  if (trace < 0) return;
  uint64_t head[] = {kind, file, at, length};
  struct iovec parts[] = {{head, sizeof head}, {(void *)data, length}};
  if (writev(trace, parts, 2) != (ssize_t)(sizeof head + length)) abort();
}

ssize_t pwrite(int fd, const void *data, size_t length, off_t at) {
  enum file file = file_of(fd);
  if (file == OTHER) return syscall(SYS_pwrite64, fd, data, length, at);
  pthread_mutex_lock(&lock);
  ssize_t written = effect_on(WRITE, file) == FULL ? (errno = ENOSPC, -1) : syscall(SYS_pwrite64, fd, data, length, at);
  if (written > 0) note(WRITTEN, file, at, data, written);
  pthread_mutex_unlock(&lock);
  return written;
}

int ftruncate(int fd, off_t length) {
  enum file file = file_of(fd);
  pthread_mutex_lock(&lock);
  int result = syscall(SYS_ftruncate, fd, length);
  if (result == 0 && file != OTHER) note(TRUNCATED, file, length, NULL, 0);
  pthread_mutex_unlock(&lock);
  return result;
}

// A sync covers only what was written before it began: the trace up to its length then.
int fsync(int fd) {
  enum file file = file_of(fd);
  if (file == OTHER) return syscall(SYS_fsync, fd);
  pthread_mutex_lock(&lock);
  enum effect effect = effect_on(SYNC, file);
  uint64_t covered = lseek(trace, 0, SEEK_END);
  if (effect == FULL) {
    // Linux marks the pages clean all the same, so no later sync writes them.
    note(DROPPED, file, covered, NULL, 0);
    failures_seen[(uint16_t)fd] = ++failures[file];
  }
  pthread_mutex_unlock(&lock);
  if (effect == FULL) return errno = ENOSPC, -1;
  if (effect == SYNC_OFF) return 0;
  if (syscall(SYS_fsync, fd) != 0) return -1;

  pthread_mutex_lock(&lock);
  note(SYNCED, file, covered, NULL, 0);
  int fails = effect == FAIL_AFTERWARDS || failures_seen[(uint16_t)fd] != failures[file];
  failures_seen[(uint16_t)fd] = failures[file];
  pthread_mutex_unlock(&lock);
  return fails ? (errno = EIO, -1) : 0;
}

int fdatasync(int fd) { return fsync(fd); }
ssize_t pwrite64(int fd, const void *data, size_t length, off64_t at) { return pwrite(fd, data, length, at); }
int ftruncate64(int fd, off64_t length) { return ftruncate(fd, length); }
