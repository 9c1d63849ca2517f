# What each GPU should deliver inside one NVLink domain. docs/expectations.md explains the keys and the model.
# data/published.yaml has the measurements, which correct these figures for each collective, size and number of GPUs.
# GPUs on PCIe have no entry: their figures depend too much on the board that they sit in.
gpus:
  - name: A100 SXM
    match: '\bA100-SXM'
    host_gbs: 32
    nvlink_gbs: 300
    ring_busbw_gbs: 230
    all_reduce_busbw_gbs: 235
    latency_us: 35
    source: the test logs of microsoft/superbenchmark

  - name: H100 SXM
    match: '\bH100(-SXM| (64|80|94|96)GB HBM)'
    host_gbs: 64
    nvlink_gbs: 450
    ring_busbw_gbs: 370
    nvls_busbw_gbs: [420, 440, 460, 480]
    latency_us: 35
    source: NVIDIA/nccl issue 1455 and NVIDIA/nccl-tests issue 212

  - name: H200 SXM
    match: '\bH200\b(?! NVL)'
    host_gbs: 64
    nvlink_gbs: 450
    ring_busbw_gbs: 370
    nvls_busbw_gbs: [420, 440, 460, 480]
    same_nvlink_as: H100 SXM
    latency_us: 35
    source: the NVLink of the H100; stas00/ml-engineering measured 473 GB/s on 8 GPUs

  # NCCL stays on the ring with 5 of these GPUs, and reaches the NVLS figures only at 8G: 4G gives about 740.
  - name: B200
    match: '\bB200\b'
    host_gbs: 64
    nvlink_gbs: 900
    ring_busbw_gbs: 680
    nvls_busbw_gbs: [680, 778, 811, 838]
    nvls_from_bytes: 8G
    latency_us: 35
    source: stas00/ml-engineering, on p6-b200.48xlarge with NCCL 2.27.7

  - name: GB200
    match: '\bGB200\b'
    nvlink_gbs: 900
    ring_busbw_gbs: 680
    nvls_busbw_gbs: [680, 778, 811, 838]
    nvls_from_bytes: 8G
    nvlink_spans_nodes: true
    same_nvlink_as: B200
    latency_us: 35
    source: the figures of the B200, which has the same NVLink

# One GPU by itself: NVIDIA's peak rates without sparsity, from the tables of stas00/ml-engineering, and the rate of the
# GPU's link to the host in one direction. docs/gpu.md explains the keys. Each pattern must match the end of the GPU's name,
# so that a MIG slice or a cut-down model matches no entry.
#
# A measured TFLOPS value is the lowest that was found for 8192 x 8192 matrices. A GPU at its power limit sustains less than
# it reaches in a short burst with the best matrix shape. The rate of host copies depends on the PCIe generation:
# Azure/AI-benchmarking-guide measured 26 GB/s to an A100 and 51 to an H100. Azure/azurehpc-health-checks requires 21 and
# 48, in both directions.
data_sheets:
  - {name: A100 SXM 40GB, match: '\bA100-SXM4-40GB$', bf16_tflops: 312, fp16_tflops: 312, tf32_tflops: 156,
     memory_gbs: 1555, host_gbs: 32, estimated_share: 0.75,
     measured: {bf16_tflops: 224, sustained_tflops: 224, memory_gbs: 1358, to_gpu_gbs: 26, from_gpu_gbs: 26},
     source: 'huggingface/gpu-fryer, on the PCIe card with the same chip and less power; the triad of RRZE-HPC/gpu-benches'}
  - {name: A100 SXM 80GB, match: '\bA100-SXM4-80GB$', bf16_tflops: 312, fp16_tflops: 312, tf32_tflops: 156,
     memory_gbs: 2039, host_gbs: 32, estimated_share: 0.75,
     measured: {bf16_tflops: 253, fp16_tflops: 253, sustained_tflops: 253, memory_gbs: 1610, to_gpu_gbs: 26, from_gpu_gbs: 26},
     source: 'Azure/AI-benchmarking-guide on ND A100 v4, in FP16; huggingface/gpu-fryer has 270 in BF16'}
  - {name: A100 PCIe 80GB, match: '\bA100 80GB PCIe$', bf16_tflops: 312, fp16_tflops: 312, tf32_tflops: 156,
     memory_gbs: 1935, host_gbs: 32,
     measured: {bf16_tflops: 224, sustained_tflops: 224, to_gpu_gbs: 26, from_gpu_gbs: 26},
     source: 'huggingface/gpu-fryer, on the 40 GB card with the same chip and less power'}
  - {name: L40S, match: '\bL40S$', bf16_tflops: 362, fp16_tflops: 362, tf32_tflops: 183,
     memory_gbs: 864, host_gbs: 32, estimated_share: 0.5,
     measured: {to_gpu_gbs: 26, from_gpu_gbs: 26},
     source: 'Azure/AI-benchmarking-guide, on the same link of an A100'}
  - {name: H100 SXM, match: '\bH100( 80GB HBM3|-SXM5-80GB)$', bf16_tflops: 989, fp16_tflops: 989, tf32_tflops: 494.5,
     memory_gbs: 3350, host_gbs: 64,
     measured: {bf16_tflops: 676, sustained_tflops: 676, memory_gbs: 2900, to_gpu_gbs: 51, from_gpu_gbs: 51},
     source: 'huggingface/gpu-fryer at commit c83e0ef (later 730); Azure/AI-benchmarking-guide on ND H100 v5'}
  - {name: H100 PCIe, match: '\bH100 PCIe$', bf16_tflops: 756, fp16_tflops: 756, tf32_tflops: 378,
     memory_gbs: 2000, host_gbs: 64, estimated_share: 0.5,
     measured: {memory_gbs: 1704, to_gpu_gbs: 51, from_gpu_gbs: 51},
     source: 'the scale kernel of RRZE-HPC/gpu-benches'}
  - {name: H200 SXM, match: '\bH200$', bf16_tflops: 989, fp16_tflops: 989, tf32_tflops: 494.5,
     memory_gbs: 4800, host_gbs: 64,
     measured: {bf16_tflops: 676, sustained_tflops: 676, memory_gbs: 4010, to_gpu_gbs: 51, from_gpu_gbs: 51},
     source: 'the TFLOPS of the H100, which stas00/ml-engineering found the same; Azure/AI-benchmarking-guide on ND H200 v5'}
  - {name: B200, match: '\bB200$', bf16_tflops: 2250, fp16_tflops: 2250, tf32_tflops: 1125,
     memory_gbs: 8000, host_gbs: 64, estimated_share: 0.6,
     measured: {bf16_tflops: 1420, to_gpu_gbs: 51, from_gpu_gbs: 51},
     source: 'pytorch/ao pull request 2427'}
  # This GPU is connected to its host by NVLink-C2C, not by PCIe.
  - {name: GB200, match: '\bGB200$', bf16_tflops: 2500, fp16_tflops: 2500, tf32_tflops: 1250,
     memory_gbs: 8000, estimated_share: 0.6,
     measured: {bf16_tflops: 1550, sustained_tflops: 1550, to_gpu_gbs: 201, from_gpu_gbs: 193},
     source: 'huggingface/gpu-fryer; Azure/AI-benchmarking-guide on ND GB200 v6'}

# The highest rate of one port of an RDMA device, by its hca_type in sysfs. It does not set any expected bandwidth.
nics:
  - {name: ConnectX-5, match: '^MT41(19|21)$', gbit: 100}
  - {name: ConnectX-6, match: '^MT412[35]$', gbit: 200}
  - {name: ConnectX-7, match: '^MT4129$', gbit: 400}
  - {name: BlueField-3, match: '^MT41692$', gbit: 400}
  - {name: ConnectX-8, match: '^MT4131$', gbit: 800}
