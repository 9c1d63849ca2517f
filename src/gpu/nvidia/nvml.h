/* The part of NVML that we use. tests/system/test_vendor.py compares this with the real nvml.h. */
#pragma once

#include "dl/library.h"

typedef struct nvmlDevice_st *nvml_device;
typedef struct nvmlEventSet_st *nvml_event_set;

/* The test of the signatures puts NVIDIA's own types in place of these three, and compares the layouts separately. */
#ifndef NVML_PROCESS
#define NVML_PROCESS struct nvml_process
#endif

struct nvml_process {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId, computeInstanceId;
};

#ifndef NVML_EVENT
#define NVML_EVENT struct nvml_event
#endif

struct nvml_event {
    nvml_device device;
    unsigned long long eventType, eventData;
    unsigned gpuInstanceId, computeInstanceId;
};

#ifndef NVML_C2C_MODE
#define NVML_C2C_MODE struct nvml_c2c_mode
#endif

struct nvml_c2c_mode {
    unsigned isC2cEnabled;
};

#define NVML_CONSTANTS(X)                                                       \
    X(NVML_OK, NVML_SUCCESS, 0)                                                 \
    X(NVML_ENABLED, NVML_FEATURE_ENABLED, 1)                                    \
    X(NVML_MIG_ON, NVML_DEVICE_MIG_ENABLE, 1)                                   \
    X(NVML_PASSED_THROUGH, NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH, 1)         \
    X(NVML_VIRTUAL_GPU, NVML_GPU_VIRTUALIZATION_MODE_VGPU, 2)                   \
    X(NVML_GPU_SENSOR, NVML_TEMPERATURE_GPU, 0)                                 \
    X(NVML_SM_CLOCK, NVML_CLOCK_SM, 1)                                          \
    X(NVML_XID_EVENT, nvmlEventTypeXidCriticalError, 0x08)                      \
    X(NVML_CORRECTED, NVML_MEMORY_ERROR_TYPE_CORRECTED, 0)                      \
    X(NVML_UNCORRECTED, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, 1)                  \
    X(NVML_SINCE_LOADING, NVML_VOLATILE_ECC, 0)                                 \
    X(NVML_SLOWED_BY_HARDWARE, nvmlClocksThrottleReasonHwSlowdown, 0x08)        \
    X(NVML_SLOWED_FOR_HEAT, nvmlClocksThrottleReasonSwThermalSlowdown, 0x20)    \
    X(NVML_SLOWED_BY_HEAT, nvmlClocksThrottleReasonHwThermalSlowdown, 0x40)     \
    X(NVML_SLOWED_BY_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown, 0x80) \
    X(NVML_SERIAL_BYTES, NVML_DEVICE_SERIAL_BUFFER_SIZE, 30)                    \
    X(NVML_UUID_BYTES, NVML_DEVICE_UUID_V2_BUFFER_SIZE, 96)                     \
    X(NVML_VBIOS_BYTES, NVML_DEVICE_VBIOS_VERSION_BUFFER_SIZE, 32)              \
    X(NVML_TOO_MANY, NVML_ERROR_INSUFFICIENT_SIZE, 7)                           \
    X(NVML_VERSION_BYTES, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE, 80)

#define NVML_CALLS(X)                                                                                     \
    X(unsigned, nvmlInit_v2, (void))                                                                      \
    X(const char *, nvmlErrorString, (unsigned))                                                          \
    X(unsigned, nvmlSystemGetDriverVersion, (char *, unsigned))                                           \
    X(unsigned, nvmlDeviceGetHandleByPciBusId_v2, (const char *, nvml_device *))                          \
    X(unsigned, nvmlDeviceGetIndex, (nvml_device, unsigned *))                                            \
    X(unsigned, nvmlDeviceGetEccMode, (nvml_device, unsigned *, unsigned *))                              \
    X(unsigned, nvmlDeviceGetTotalEccErrors, (nvml_device, unsigned, unsigned, unsigned long long *))     \
    X(unsigned, nvmlDeviceGetRemappedRows, (nvml_device, unsigned *, unsigned *, unsigned *, unsigned *)) \
    X(unsigned, nvmlDeviceGetMigMode, (nvml_device, unsigned *, unsigned *))                              \
    X(unsigned, nvmlDeviceGetVirtualizationMode, (nvml_device, unsigned *))                               \
    X(unsigned, nvmlDeviceGetSerial, (nvml_device, char *, unsigned))                                     \
    X(unsigned, nvmlDeviceGetUUID, (nvml_device, char *, unsigned))                                       \
    X(unsigned, nvmlDeviceGetVbiosVersion, (nvml_device, char *, unsigned))                               \
    X(unsigned, nvmlDeviceGetNvLinkState, (nvml_device, unsigned, unsigned *))                            \
    X(unsigned, nvmlDeviceGetPowerUsage, (nvml_device, unsigned *))                                       \
    X(unsigned, nvmlDeviceGetEnforcedPowerLimit, (nvml_device, unsigned *))                               \
    X(unsigned, nvmlDeviceGetClockInfo, (nvml_device, unsigned, unsigned *))                              \
    X(unsigned, nvmlDeviceGetMaxClockInfo, (nvml_device, unsigned, unsigned *))                           \
    X(unsigned, nvmlDeviceGetCurrPcieLinkGeneration, (nvml_device, unsigned *))                           \
    X(unsigned, nvmlDeviceGetCurrPcieLinkWidth, (nvml_device, unsigned *))                                \
    X(unsigned, nvmlDeviceGetMaxPcieLinkGeneration, (nvml_device, unsigned *))                            \
    X(unsigned, nvmlDeviceGetMaxPcieLinkWidth, (nvml_device, unsigned *))                                 \
    X(unsigned, nvmlEventSetCreate, (nvml_event_set *))                                                   \
    X(unsigned, nvmlDeviceRegisterEvents, (nvml_device, unsigned long long, nvml_event_set))              \
    X(unsigned, nvmlEventSetWait_v2, (nvml_event_set, NVML_EVENT *, unsigned))                            \
    X(unsigned, nvmlEventSetFree, (nvml_event_set))                                                       \
    X(unsigned, nvmlDeviceGetComputeRunningProcesses_v2, (nvml_device, unsigned *, NVML_PROCESS *))

/* Older drivers lack the first three. The others are deprecated, so a newer driver may drop them. */
#define NVML_OPTIONAL_CALLS(X)                                                               \
    X(unsigned, nvmlDeviceGetCurrentClocksEventReasons, (nvml_device, unsigned long long *)) \
    X(unsigned, nvmlDeviceGetC2cModeInfoV, (nvml_device, NVML_C2C_MODE *))                   \
    X(unsigned, nvmlDeviceGetNumaNodeId, (nvml_device, unsigned *))                          \
    X(unsigned, nvmlDeviceGetTemperature, (nvml_device, unsigned, unsigned *))               \
    X(unsigned, nvmlDeviceGetCurrentClocksThrottleReasons, (nvml_device, unsigned long long *))

enum { NVML_CONSTANTS(LIBRARY_CONSTANT) };
