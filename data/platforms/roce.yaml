# Any cluster with RoCE. Set the number of NICs and their rate in the plan's `expect`.
fabric: roce
kubernetes:
  detect:
    - {resource: '^(rdma/|nvidia\.com/(?=mlnxnics|hostdev|.*(roce|rdma)))(?!(.*[_-])?(ib|infiniband)([\d_-]|$))', weak: true}
  devices: ['^rdma/', '^nvidia\.com/(mlnxnics|hostdev|.*(roce|rdma))']
  usual_devices: {rdma/roce: 1}
