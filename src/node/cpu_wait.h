/* How long the calling thread was ready to run and got no CPU. */
#pragma once

struct cpu_wait {
    double at_s;
    double queued_s; /* waiting behind other threads, or throttled by a cgroup's quota */
    double stolen_s; /* taken by the hypervisor, averaged over the CPUs */
};

struct cpu_wait cpu_wait_now(void);
/* The time waited, as a share of the time since `start`. A wait that the kernel does not count is taken as 0. */
double cpu_wait_share(struct cpu_wait start);
