# Any cluster with InfiniBand. Set the number of NICs and their rate in the plan's `expect`.
fabric: infiniband
kubernetes:
  # Each site names its own device plugin's resources. A name that gives no fabric matches both this platform and roce.
  detect:
    - {resource: '^(rdma/(?!.*(roce|eth))|nvidia\.com/(mlnxnics|hostdev|.*(ib|rdma)))', weak: true}
  devices: ['^rdma/', '^nvidia\.com/(mlnxnics|hostdev|.*(ib|rdma))']
  usual_devices: {rdma/ib: 1}
