/* One GPU on the test rig. Shared by the files burn*.c. */
#pragma once

#include "checks/gpu/worker.h"
#include "gpu/nvidia/cublas.h"
#include "node/gpu_sensors.h"

struct gpu_session {
    const struct burn_task *task;
    struct bootstrap *bootstrap;
    const struct task_events *events;
    struct gpu_test test;
    struct watch watch;
    char *doing;

    const struct cuda *cuda;
    int device, capability;
    bool integrated; /* its memory is the host's */
    cuda_context context;
    cuda_stream stream;
    cuda_event marks[2];
    const struct cublas *cublas;
    cublas_handle blas; /* NULL where there is no cuBLAS to use */
    char *pinned;       /* host memory, which each step uses as it likes */
    size_t pinned_bytes;
};

/* rig.c */
void rig_report(struct gpu_session *rig);
/* Says what comes next, which is to take the task's patience at most. */
void rig_announce(struct gpu_session *rig, const char *doing);
/* The same for what loads a library or a kernel, which may mean compiling it. */
void rig_announce_setup(struct gpu_session *rig, const char *doing);
/* After a failure: true if the fault is this cuBLAS's and not the GPU's. The test then goes on without it. */
bool rig_forgo_cublas(struct gpu_session *rig, const struct error *err);
bool rig_free_bytes(struct gpu_session *rig, size_t *bytes, struct error *err);
bool rig_allocate(struct gpu_session *rig, cuda_address *address, size_t bytes, struct error *err);
/* Until the stream is empty. If that takes longer than the task's patience, the cause is gpu-hung. */
bool rig_wait(struct gpu_session *rig, struct error *err);
/* Each only queues. */
bool rig_mark(struct gpu_session *rig, int mark, struct error *err);
bool rig_write(struct gpu_session *rig, cuda_address to, const void *pinned, size_t bytes, struct error *err);
bool rig_read(struct gpu_session *rig, void *pinned, cuda_address from, size_t bytes, struct error *err);
/* Waits, and gives the GPU's time between the two marks. */
bool rig_elapsed(struct gpu_session *rig, double *seconds, struct error *err);

/* burn_memory.c */
bool burn_host_copies(struct gpu_session *rig, struct error *err);
bool burn_memory_bandwidth(struct gpu_session *rig, struct error *err);
bool burn_memory_pattern(struct gpu_session *rig, struct error *err);

/* burn_matrices.c */
/* The side of the largest matrices that leave room in that much memory. */
int64_t burn_matrix_size(size_t free_bytes);
bool burn_matrices(struct gpu_session *rig, struct error *err);

/* burn_cpus.c */
void burn_cpus(double seconds, struct gpu_test *test);
