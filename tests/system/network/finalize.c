/* Over TCP, MPICH 4.0.2 now and then hangs as its ranks close their connections, under any launcher. So the ranks
 * meet outside MPI, in a folder that the test hosts share, and then take leave of the launcher alone. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int MPI_Finalize(void) {
    int ranks, first = getpid(), launcher = atoi(getenv("PMI_FD"));
    char text[256];
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Bcast(&first, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(text, sizeof text, "/srv/shared/finalize.%s.%d", getenv("PBS_JOBID"), first);
    int file = open(text, O_CREAT | O_WRONLY | O_APPEND, 0600), is_pending;
    if (write(file, ".", 1) != 1)
        abort();
    while (lseek(file, 0, SEEK_END) < ranks)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &is_pending, MPI_STATUS_IGNORE), usleep(1000);
    fflush(stdout);
    _exit(dprintf(launcher, "cmd=finalize\n") < 0 || read(launcher, text, sizeof text) <= 0);
}
