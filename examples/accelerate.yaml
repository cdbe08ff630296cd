# Four GPUs in one machine:
#   accelerate launch --config_file examples/accelerate.yaml recipes/pretrain.py ARGS
# Precision, accumulation and the micro-batch come from the recipe, not from here.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 4
rdzv_backend: static
mixed_precision: "no"
use_cpu: false
