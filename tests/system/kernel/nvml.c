/* Stands in for NVIDIA's library: an A100 and an H100, each 50% busy. With MIG set, the A100 has two instances.
 * A handle is 1 or 2 for a card, and 10 or 11 for an instance.
 * Files in the folder $NVML_FAULTS make it fail: unloaded, hung, crashing, and lost.N or unmappable.N for card N. Each
 * initialisation adds a line to the file inits there. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };

static const char *path_of(const char *name, int card) {
    static char path[4096];
    const char *folder = getenv("NVML_FAULTS") ?: "/nonexistent";
    if (card) snprintf(path, sizeof path, "%s/%s.%d", folder, name, card);
    else snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static int has(const char *name, int card) { return access(path_of(name, card), F_OK) == 0; }

int nvmlInit_v2(void) {
    FILE *inits = fopen(path_of("inits", 0), "a");
    if (inits) fputs("init\n", inits), fclose(inits);
    if (has("hung", 0)) for (;;) pause();
    return has("unloaded", 0) ? DRIVER_NOT_LOADED : 0;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    if (has("crashing", 0)) _exit(1);
    return *count = 2, 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *gpu) {
    return *gpu = index + 1, has("lost", index + 1) ? GPU_IS_LOST : 0;
}

int nvmlDeviceGetRemappedRows(uintptr_t gpu, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
    return *failed = has("unmappable", gpu), 0;
}

int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetMinorNumber(uintptr_t gpu, unsigned *minor) { return *minor = gpu - 1, 0; }
int nvmlDeviceGetUtilizationRates(uintptr_t gpu, unsigned *rates) { return rates[0] = 50, 0; }
int nvmlDeviceGetMaxMigDeviceCount(uintptr_t gpu, unsigned *count) { return *count = 7, 0; }
int nvmlDeviceGetGpuInstanceId(uintptr_t gpu, unsigned *id) { return *id = gpu - 10, gpu < 10; }
int nvmlDeviceGetComputeInstanceId(uintptr_t gpu, unsigned *id) { return *id = 0, gpu < 10; }

int nvmlDeviceGetMigMode(uintptr_t gpu, unsigned *current, unsigned *pending) {
    return *current = *pending = gpu == 1 && getenv("MIG"), 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(uintptr_t gpu, unsigned index, uintptr_t *instance) {
    return *instance = 10 + index, index > 1;
}

int nvmlDeviceGetName(uintptr_t gpu, char *name, unsigned size) {
    return snprintf(name, size, "NVIDIA %s", gpu == 1 ? "A100" : gpu == 2 ? "H100" : "A100 MIG 3g.20gb") < 0;
}

int nvmlDeviceGetUUID(uintptr_t gpu, char *id, unsigned size) {
    return snprintf(id, size, "%s-%d", gpu < 10 ? "GPU" : "MIG", (int)gpu) < 0;
}

int nvmlDeviceGetMemoryInfo(uintptr_t gpu, unsigned long long *total_free_used) {
    total_free_used[0] = (gpu < 10 ? 40ULL * gpu : 20) << 30;
    return total_free_used[2] = 1 << 30, 0;
}

int nvmlDeviceGetPciInfo_v3(uintptr_t gpu, unsigned *info) { return info[4] = 0, info[5] = 0xe0 + gpu, info[6] = 0, 0; }
