/* Stands in for NVIDIA's library: an A100 and an H100, each 50% busy. With MIG set, the A100 has two instances.
 * A handle is 1 or 2 for a card, and 10 or 11 for an instance. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = 2, 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *gpu) { return *gpu = index + 1, 0; }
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
