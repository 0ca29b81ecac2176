//! Which variables `qsub -V` leaves out.

/// The variables that describe one job, which `qsub -V` inside that job must not hand on to another.
pub fn describes_a_job(name: &[u8]) -> bool {
    const NAMES: &str = "PBS_ARRAYID PBS_ARRAY_ID PBS_ARRAY_INDEX PBS_ENVIRONMENT PBS_GPUFILE PBS_JOBCOOKIE PBS_JOBDIR \
        PBS_JOBID PBS_JOBNAME PBS_MICFILE PBS_MOMPORT PBS_NODEFILE PBS_NODENUM PBS_NP PBS_NUM_NODES PBS_NUM_PPN PBS_QUEUE \
        PBS_TASKNUM PBS_VERSION PBS_VNODENUM PBS_WALLTIME PBS_LOCAL_SCRATCH_DIR PAWL_NODE OMPI_MCA_orte_default_hostfile \
        PRTE_MCA_prte_default_hostfile OMPI_MCA_plm_rsh_agent PRTE_MCA_plm_ssh_agent HYDRA_LAUNCHER_EXEC \
        PAWL_THREADS PAWL_GIVEN I_MPI_HYDRA_BOOTSTRAP_EXEC OMPI_MCA_btl_vader_backing_directory OMPI_MCA_btl_sm_backing_directory";
    name.starts_with(b"PBS_O_") || NAMES.split(' ').any(|known| known.as_bytes() == name)
}

/// The variables that Pawl chooses for each job's ranks. Outside a job they are the user's own, and `qsub -V` passes them.
pub fn places_ranks(name: &[u8]) -> bool {
    const NAMES: &str = "OMPI_MCA_orte_fork_agent I_MPI_GTOOL OMPI_MCA_rmaps_base_oversubscribe OMPI_MCA_orte_rmaps_base_no_oversubscribe \
        OMPI_MCA_hwloc_base_use_hwthreads_as_cpus PRTE_MCA_rmaps_default_mapping_policy PRTE_MCA_hwloc_default_binding_policy";
    NAMES.split(' ').any(|known| known.as_bytes() == name)
}
