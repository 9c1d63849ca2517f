/* How long the calling thread was ready to run and got no CPU. */
#pragma once

struct cpu_wait {
    double at_s;
    double queued_s; /* behind other threads, or held back by a cgroup's quota */
    double stolen_s; /* by the hypervisor, from the average CPU */
};

struct cpu_wait cpu_wait_now(void);
/* As a share of the time since `start`. What the kernel does not count is taken as 0. */
double cpu_wait_share(struct cpu_wait start);
