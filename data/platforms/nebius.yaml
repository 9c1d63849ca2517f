# Nebius, with InfiniBand. The types follow nebius/nebius-solutions-library, and the B200's NICs follow Nebius's entry in
# MLPerf Inference 6.0.
fabric: infiniband
machines:
  - {name: gpu-h100-sxm, type: gpu-h100-sxm, gpu: H100 SXM, gpus: 8, nics: 8, nic_gbit: 400}
  - {name: gpu-h200-sxm, type: gpu-h200-sxm, gpu: H200 SXM, gpus: 8, nics: 8, nic_gbit: 400}
  - {name: gpu-b200-sxm, type: gpu-b200-sxm, gpu: B200, gpus: 8, nics: 8, nic_gbit: 400}
  - {name: gpu-b200-sxm-a, type: gpu-b200-sxm-a, gpu: B200, gpus: 8, nics: 8, nic_gbit: 400}
  # No source was found for the rate of its NICs, so it comes from the plan's `expect`, or else from the ports.
  - {name: gpu-b300-sxm, type: gpu-b300-sxm, gpu: B300, gpus: 8, nics: 8}
env:
  NCCL_IB_HCA: mlx5
kubernetes:
  detect:
    - {provider: '^nebius:'}
    - {label: '^nebius\.com/'}
  devices: ['^rdma/']
  env:
    NCCL_SOCKET_IFNAME: eth0
  # NCCL reads the VM's topology file from this host folder.
  pod:
    spec:
      volumes:
        - {name: topology, hostPath: {path: /var/run/nvidia-topologyd}}
      containers:
        - name: node
          volumeMounts:
            - {name: topology, mountPath: /var/run/nvidia-topologyd, readOnly: true}
  # Without a device plugin, only a privileged container can open the RDMA devices.
  pod_without_devices:
    spec:
      containers:
        - {name: node, securityContext: {privileged: true}}
