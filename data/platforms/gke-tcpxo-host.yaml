# GKE with GPUDirect-TCPXO, on the host's network.
fabric: tcpxo
unset: [NCCL_FASTRAK_LLCM_DEVICE_DIRECTORY, NCCL_ALGO, NCCL_DYNAMIC_CHUNK_SIZE, NCCL_NVLS_ENABLE]
machines:
  - {name: a3-megagpu-8g, type: a3-megagpu-8g, gpu: H100 SXM, gpus: 8, nics: 8, nic_gbit: 200}
# The node's own script finds the NICs and sets the variables for its plugin. Its path differs on GKE and on Slurm.
scripts:
  - {path: /usr/local/nvidia/lib64/nccl-env-profile.sh, env: {NCCL_LIB_DIR: /usr/local/nvidia/lib64}}
  - {path: /var/lib/tcpxo/lib64/nccl-env-profile.sh, env: {NCCL_LIB_DIR: /var/lib/tcpxo/lib64}}
libraries: [/usr/local/nvidia/lib64, /var/lib/tcpxo/lib64]
kubernetes:
  sidecar:
    container: tcpxo-daemon
    image: us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpxo/tcpgpudmarxd-dev
    plugin: nccl-plugin-gpudirecttcpx-dev
    versions: {v1.0.15: v1.0.21, v1.0.14: v1.0.20, v1.0.12: v1.0.18, v1.0.11: v1.0.17, v1.0.9-1: v1.0.15,
               v1.0.8-1: v1.0.14, v1.0.7: v1.0.13_1, v1.0.6: v1.0.12, v1.0.5: v1.0.11, v1.0.4: v1.0.10}
  pod:
    spec:
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      volumes:
        - {name: nvidia, hostPath: {path: /home/kubernetes/bin/nvidia, type: Directory}}
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: proc-sys, hostPath: {path: /proc/sys, type: Directory}}
      initContainers:
        - name: tcpxo-daemon
          restartPolicy: Always
          command: [/bin/sh, -c]
          args:
            - >-
              chmod 755 /fts/entrypoint_rxdm_container.sh &&
              exec /fts/entrypoint_rxdm_container.sh --num_hops=2 --num_nics=8 --uid= --alsologtostderr
          env:
            - {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}
            - {name: HEALTH_CHECK_LOG_FILE, value: /run/health-check}
          # The pod is not Ready, and NCCL does not start, until the daemon reports that it is ready.
          startupProbe:
            exec: {command: [grep, -q, Buffer manager initialization completed, /run/health-check]}
            periodSeconds: 2
            failureThreshold: 90
          securityContext: {privileged: true}
          volumeMounts:
            - {name: nvidia, mountPath: /usr/local/nvidia, readOnly: true}
            - {name: sys, mountPath: /hostsysfs}
            - {name: proc-sys, mountPath: /hostprocsysfs}
      containers:
        - name: node
          # The container needs this to map the NICs' PCI memory.
          securityContext: {privileged: true}
          volumeMounts:
            - {name: nvidia, mountPath: /usr/local/nvidia, readOnly: true}
