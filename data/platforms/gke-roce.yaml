# GKE with GPUDirect RDMA over RoCE.
fabric: roce
machines:
  - {name: a3-ultragpu-8g, type: a3-ultragpu-8g, gpu: H200 SXM, gpus: 8, nics: 8, nic_gbit: 400}
  - {name: a4-highgpu-8g, type: a4-highgpu-8g, gpu: B200, gpus: 8, nics: 8, nic_gbit: 400}
scripts:
  - path: /usr/local/gib/scripts/set_nccl_env.sh
libraries: [/usr/local/gib/lib64, /usr/local/nvidia/lib64]
kubernetes:
  detect:
    - {label: '^cloud\.google\.com/gke-accelerator=nvidia-(h200-141gb|b200)$'}
  # GKE's managed DRANET assigns the NICs through resource claims. Such a cluster has no Networks for them.
  device_class:
    name: mrdma.google.com
    label: '^cloud\.google\.com/gke-networking-dra-driver=true$'
  networks:
    kind: gke
    match: rdma
    first: 2
    usual: [rdma-0, rdma-1, rdma-2, rdma-3, rdma-4, rdma-5, rdma-6, rdma-7]
  pod:
    spec:
      volumes:
        - {name: nvidia, hostPath: {path: /home/kubernetes/bin/nvidia, type: Directory}}
        - {name: gib, hostPath: {path: /home/kubernetes/bin/gib, type: Directory}}
      containers:
        - name: node
          volumeMounts:
            - {name: nvidia, mountPath: /usr/local/nvidia, readOnly: true}
            - {name: gib, mountPath: /usr/local/gib, readOnly: true}
