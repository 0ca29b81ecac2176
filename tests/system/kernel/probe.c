/* Uses what a job is held to.
 *   hold MB SHARERS   fills memory, shares it with so many children, and keeps it for three seconds
 *   spin THREADS      keeps each thread busy for two seconds, and prints the CPUs that they ran on
 *   open PATH...      prints the paths that can be opened */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static _Atomic char seen[CPU_SETSIZE];

static void *spin(void *unused) {
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    for (time_t end = time(NULL) + 3; time(NULL) < end;) seen[sched_getcpu()] = 1;
    return unused;
}

static void fill(size_t bytes) {
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; at < bytes; at += 4096) memory[at] = 1;
}

int main(int count, char **words) {
    if (count < 3) return 2;
    size_t number = atol(words[2]);
    if (!strcmp(words[1], "hold")) {
        fill(number << 20);
        for (int sharers = count > 3 ? atoi(words[3]) : 0; sharers > 0 && fork(); sharers--) {}
        sleep(3);
        while (wait(NULL) > 0) {}
    } else if (!strcmp(words[1], "spin")) {
        pthread_t threads[number];
        for (size_t each = 0; each < number; each++) pthread_create(&threads[each], NULL, spin, NULL);
        for (size_t each = 0; each < number; each++) pthread_join(threads[each], NULL);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) if (seen[cpu]) printf("%d\n", cpu);
    } else {
        printf("opens:");
        for (int each = 2; each < count; each++) if (open(words[each], O_RDONLY) >= 0) printf(" %s", words[each]);
        printf("\n");
    }
    return 0;
}
