// Preloaded into a node by health.rs, which steers it through two files in the working directory.

#define _GNU_SOURCE
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The wall clock is off by the modification time of `step`, less a day, in seconds since 1970.
int clock_gettime(clockid_t clock, struct timespec *time) {
    struct stat step;
    int failed = (int)syscall(SYS_clock_gettime, clock, time);
    if (!failed && clock == CLOCK_REALTIME && stat("step", &step) == 0) {
        time->tv_sec += step.st_mtime - 86400;
    }
    return failed;
}

// The thread that gets SIGUSR2 stands still for as long as `hold` exists.
static void hold(int number) {
    (void)number;
    while (access("hold", F_OK) == 0) {
        usleep(10000);
    }
}

__attribute__((constructor)) static void install(void) {
    signal(SIGUSR2, hold);
}
