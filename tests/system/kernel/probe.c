/* Uses what a job is held to.
 *   hold MB SHARERS   fills memory, shares it with so many children, and keeps it for three seconds
 *   keep MB FILE      fills memory, makes FILE, and keeps the memory until that is removed
 *   segment MB        leaves a full System V segment behind, and prints its id
 *   spin THREADS      keeps each thread busy for two seconds, and prints the CPUs that they ran on
 *   open PATH...      prints the paths that can be opened
 *   hang FOLDER       mounts a file system that never answers about a name, and prints a line for each such request */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/shm.h>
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
    /* The kernel may pick a second victim before it has freed the huge pages of the first. */
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += 4096) memory[at] = 1;
}

/* The kernel lets nobody kill a process whose request has been read. */
static int hang(const char *folder) {
    static union { struct fuse_in_header header; char bytes[1 << 20]; } request;
    char options[100];
    int device = open("/dev/fuse", O_RDWR);
    sprintf(options, "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);
    if (mount("hang", folder, "fuse", 0, options)) return perror("mount"), 1;
    while (read(device, &request, sizeof request) > 0) {
        struct { struct fuse_out_header header; struct fuse_init_out init; } reply = {
            {sizeof reply, 0, request.header.unique}, {.major = 7, .minor = 31, .flags = FUSE_PARALLEL_DIROPS}};
        if (request.header.opcode == FUSE_INIT && write(device, &reply, sizeof reply) > 0) puts("mounted");
        if (request.header.opcode == FUSE_LOOKUP) puts(request.bytes + sizeof request.header);
        fflush(stdout);
    }
    return 1;
}

int main(int count, char **words) {
    if (count < 3) return 2;
    size_t number = atol(words[2]);
    if (!strcmp(words[1], "hang")) return hang(words[2]);
    if (!strcmp(words[1], "hold")) {
        fill(number << 20);
        for (int sharers = count > 3 ? atoi(words[3]) : 0; sharers > 0 && fork(); sharers--) {}
        sleep(3);
        while (wait(NULL) > 0) {}
    } else if (!strcmp(words[1], "keep")) {
        fill(number << 20);
        close(creat(words[3], 0644));
        while (!access(words[3], F_OK)) usleep(100000);
    } else if (!strcmp(words[1], "segment")) {
        int id = shmget(IPC_PRIVATE, number << 20, 0600);
        memset(shmat(id, NULL, 0), 1, number << 20);
        printf("%d\n", id);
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
