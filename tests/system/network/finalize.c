/* Over TCP, MPICH 4.0.2 hangs if one rank finalizes while another is still in an earlier call, under
 * any launcher. So the ranks first meet outside MPI, in a folder that the test hosts share. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int MPI_Finalize(void) {
    int ranks, first = getpid();
    char path[256];
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Bcast(&first, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(path, sizeof path, "/srv/shared/finalize.%s.%d", getenv("PBS_JOBID"), first);
    int file = open(path, O_CREAT | O_WRONLY | O_APPEND, 0600);
    if (write(file, ".", 1) != 1)
        abort();
    while (lseek(file, 0, SEEK_END) < ranks)
        usleep(1000);
    return PMPI_Finalize();
}
