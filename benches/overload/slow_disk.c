// Preloaded into the server: holds its positioned writes, which are SQLite's, to DISK_MBPS megabytes a second in all.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Sleeping for less than this would mostly measure the timer.
static const double SLACK = 0.002;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double bytes_a_second, free_at;

__attribute__((constructor)) static void begin(void) {
    bytes_a_second = atof(getenv("DISK_MBPS")) * 1e6;
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = time.tv_sec + time.tv_nsec / 1e9;
    pthread_mutex_lock(&lock);
    free_at = (free_at > now - SLACK ? free_at : now - SLACK) + count / bytes_a_second;
    double wait = free_at - now;
    pthread_mutex_unlock(&lock);
    if (wait > SLACK) usleep(wait * 1e6);
    return syscall(SYS_pwrite64, file, bytes, count, offset);
}

ssize_t pwrite(int file, const void *bytes, size_t count, off_t offset) {
    return pwrite64(file, bytes, count, offset);
}
