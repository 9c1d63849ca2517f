# OpenShift with RDMA over SR-IOV network attachments. A pod needs at least one.
fabric: roce
interfaces: [net1]
kubernetes:
  detect:
    - {label: '^node\.openshift\.io/os_id=', resource: '^openshift\.io/'}
  env:
    NCCL_SOCKET_IFNAME: eth0
  networks: {kind: sriov, usual: [rdma]}
