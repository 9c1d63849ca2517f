# Any cluster that has only TCP.
fabric: tcp
kubernetes:
  # The seccomp filter forbids the NUMA calls of NCCL's cuMem host buffers, and before 2.26 NCCL does not fall back.
  env:
    NCCL_CUMEM_HOST_ENABLE: 0
  # The Pod Security level `restricted` requires these settings.
  pod:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532}
