/* The C binding of DRMAA 1.0 (Open Grid Forum), as Pawl implements it. */
#ifndef PAWL_DRMAA_H
#define PAWL_DRMAA_H
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif

#define DRMAA_ATTR_BUFFER 1024
#define DRMAA_CONTACT_BUFFER 1024
#define DRMAA_DRM_SYSTEM_BUFFER 1024
#define DRMAA_DRMAA_IMPL_BUFFER 1024
#define DRMAA_ERROR_STRING_BUFFER 1024
#define DRMAA_JOBNAME_BUFFER 1024
#define DRMAA_SIGNAL_BUFFER 32
#define DRMAA_TIMEOUT_WAIT_FOREVER (-1)
#define DRMAA_TIMEOUT_NO_WAIT 0
#define DRMAA_JOB_IDS_SESSION_ANY "DRMAA_JOB_IDS_SESSION_ANY"
#define DRMAA_JOB_IDS_SESSION_ALL "DRMAA_JOB_IDS_SESSION_ALL"
#define DRMAA_SUBMISSION_STATE_ACTIVE "drmaa_active"
#define DRMAA_SUBMISSION_STATE_HOLD "drmaa_hold"
#define DRMAA_PLACEHOLDER_INCR "$drmaa_incr_ph$"
#define DRMAA_PLACEHOLDER_HD "$drmaa_hd_ph$"
#define DRMAA_PLACEHOLDER_WD "$drmaa_wd_ph$"

#define DRMAA_REMOTE_COMMAND "drmaa_remote_command"
#define DRMAA_JS_STATE "drmaa_js_state"
#define DRMAA_WD "drmaa_wd"
#define DRMAA_JOB_CATEGORY "drmaa_job_category"
#define DRMAA_NATIVE_SPECIFICATION "drmaa_native_specification"
#define DRMAA_BLOCK_EMAIL "drmaa_block_email"
#define DRMAA_START_TIME "drmaa_start_time"
#define DRMAA_JOB_NAME "drmaa_job_name"
#define DRMAA_INPUT_PATH "drmaa_input_path"
#define DRMAA_OUTPUT_PATH "drmaa_output_path"
#define DRMAA_ERROR_PATH "drmaa_error_path"
#define DRMAA_JOIN_FILES "drmaa_join_files"
#define DRMAA_WCT_HLIMIT "drmaa_wct_hlimit"
#define DRMAA_DURATION_HLIMIT "drmaa_duration_hlimit"
#define DRMAA_V_ARGV "drmaa_v_argv"
#define DRMAA_V_ENV "drmaa_v_env"
#define DRMAA_V_EMAIL "drmaa_v_email"

#define DRMAA_ERRNO_SUCCESS 0
#define DRMAA_ERRNO_INTERNAL_ERROR 1
#define DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE 2
#define DRMAA_ERRNO_AUTH_FAILURE 3
#define DRMAA_ERRNO_INVALID_ARGUMENT 4
#define DRMAA_ERRNO_NO_ACTIVE_SESSION 5
#define DRMAA_ERRNO_NO_MEMORY 6
#define DRMAA_ERRNO_INVALID_CONTACT_STRING 7
#define DRMAA_ERRNO_DEFAULT_CONTACT_STRING_ERROR 8
#define DRMAA_ERRNO_NO_DEFAULT_CONTACT_STRING_SELECTED 9
#define DRMAA_ERRNO_DRMS_INIT_FAILED 10
#define DRMAA_ERRNO_ALREADY_ACTIVE_SESSION 11
#define DRMAA_ERRNO_DRMS_EXIT_ERROR 12
#define DRMAA_ERRNO_INVALID_ATTRIBUTE_FORMAT 13
#define DRMAA_ERRNO_INVALID_ATTRIBUTE_VALUE 14
#define DRMAA_ERRNO_CONFLICTING_ATTRIBUTE_VALUES 15
#define DRMAA_ERRNO_TRY_LATER 16
#define DRMAA_ERRNO_DENIED_BY_DRM 17
#define DRMAA_ERRNO_INVALID_JOB 18
#define DRMAA_ERRNO_RESUME_INCONSISTENT_STATE 19
#define DRMAA_ERRNO_SUSPEND_INCONSISTENT_STATE 20
#define DRMAA_ERRNO_HOLD_INCONSISTENT_STATE 21
#define DRMAA_ERRNO_RELEASE_INCONSISTENT_STATE 22
#define DRMAA_ERRNO_EXIT_TIMEOUT 23
#define DRMAA_ERRNO_NO_RUSAGE 24
#define DRMAA_ERRNO_NO_MORE_ELEMENTS 25

#define DRMAA_PS_UNDETERMINED 0x00
#define DRMAA_PS_QUEUED_ACTIVE 0x10
#define DRMAA_PS_SYSTEM_ON_HOLD 0x11
#define DRMAA_PS_USER_ON_HOLD 0x12
#define DRMAA_PS_USER_SYSTEM_ON_HOLD 0x13
#define DRMAA_PS_RUNNING 0x20
#define DRMAA_PS_SYSTEM_SUSPENDED 0x21
#define DRMAA_PS_USER_SUSPENDED 0x22
#define DRMAA_PS_USER_SYSTEM_SUSPENDED 0x23
#define DRMAA_PS_DONE 0x30
#define DRMAA_PS_FAILED 0x40
#define DRMAA_CONTROL_SUSPEND 0
#define DRMAA_CONTROL_RESUME 1
#define DRMAA_CONTROL_HOLD 2
#define DRMAA_CONTROL_RELEASE 3
#define DRMAA_CONTROL_TERMINATE 4

typedef struct drmaa_job_template_s drmaa_job_template_t;
typedef struct drmaa_attr_names_s drmaa_attr_names_t;
typedef struct drmaa_attr_values_s drmaa_attr_values_t;
typedef struct drmaa_job_ids_s drmaa_job_ids_t;

int drmaa_get_next_attr_name(drmaa_attr_names_t *list, char *item, size_t size);
int drmaa_get_num_attr_names(drmaa_attr_names_t *list, size_t *count);
void drmaa_release_attr_names(drmaa_attr_names_t *list);
int drmaa_get_next_attr_value(drmaa_attr_values_t *list, char *item, size_t size);
int drmaa_get_num_attr_values(drmaa_attr_values_t *list, size_t *count);
void drmaa_release_attr_values(drmaa_attr_values_t *list);
int drmaa_get_next_job_id(drmaa_job_ids_t *list, char *item, size_t size);
int drmaa_get_num_job_ids(drmaa_job_ids_t *list, size_t *count);
void drmaa_release_job_ids(drmaa_job_ids_t *list);

const char *drmaa_strerror(int number);
int drmaa_init(const char *contact, char *diagnosis, size_t diagnosis_size);
int drmaa_exit(char *diagnosis, size_t diagnosis_size);
int drmaa_version(unsigned int *major, unsigned int *minor, char *diagnosis, size_t diagnosis_size);
int drmaa_get_contact(char *text, size_t size, char *diagnosis, size_t diagnosis_size);
int drmaa_get_DRM_system(char *text, size_t size, char *diagnosis, size_t diagnosis_size);
int drmaa_get_DRMAA_implementation(char *text, size_t size, char *diagnosis, size_t diagnosis_size);
int drmaa_allocate_job_template(drmaa_job_template_t **job, char *diagnosis, size_t diagnosis_size);
int drmaa_delete_job_template(drmaa_job_template_t *job, char *diagnosis, size_t diagnosis_size);
int drmaa_set_attribute(drmaa_job_template_t *job, const char *name, const char *value, char *diagnosis, size_t diagnosis_size);
int drmaa_get_attribute(drmaa_job_template_t *job, const char *name, char *value, size_t size, char *diagnosis, size_t diagnosis_size);
int drmaa_set_vector_attribute(drmaa_job_template_t *job, const char *name, const char *values[], char *diagnosis, size_t diagnosis_size);
int drmaa_get_vector_attribute(drmaa_job_template_t *job, const char *name, drmaa_attr_values_t **values, char *diagnosis, size_t diagnosis_size);
int drmaa_get_attribute_names(drmaa_attr_names_t **names, char *diagnosis, size_t diagnosis_size);
int drmaa_get_vector_attribute_names(drmaa_attr_names_t **names, char *diagnosis, size_t diagnosis_size);
int drmaa_run_job(char *id, size_t size, const drmaa_job_template_t *job, char *diagnosis, size_t diagnosis_size);
int drmaa_run_bulk_jobs(drmaa_job_ids_t **ids, const drmaa_job_template_t *job, int first, int last, int step, char *diagnosis, size_t diagnosis_size);
int drmaa_control(const char *id, int action, char *diagnosis, size_t diagnosis_size);
int drmaa_job_ps(const char *id, int *state, char *diagnosis, size_t diagnosis_size);
int drmaa_synchronize(const char *ids[], signed long timeout, int dispose, char *diagnosis, size_t diagnosis_size);
int drmaa_wait(const char *id, char *ended, size_t size, int *status, signed long timeout, drmaa_attr_values_t **usage, char *diagnosis, size_t diagnosis_size);
int drmaa_wifexited(int *answer, int status, char *diagnosis, size_t diagnosis_size);
int drmaa_wexitstatus(int *code, int status, char *diagnosis, size_t diagnosis_size);
int drmaa_wifsignaled(int *answer, int status, char *diagnosis, size_t diagnosis_size);
int drmaa_wtermsig(char *name, size_t size, int status, char *diagnosis, size_t diagnosis_size);
int drmaa_wcoredump(int *answer, int status, char *diagnosis, size_t diagnosis_size);
int drmaa_wifaborted(int *answer, int status, char *diagnosis, size_t diagnosis_size);

#ifdef __cplusplus
}
#endif
#endif
