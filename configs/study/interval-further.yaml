# Each run of sweeps/study-interval.yaml goes on for as many steps again, on a CPU, while its rate falls to nothing.
# Give it --start_from, --output_dir, and seeds: docs/study.md has the command.
extends: interval.yaml

warm_start: null
dtype: float32
rewards: trace_validity
credit: step
learning_rate: 2e-4
per_device_train_batch_size: 32
gradient_accumulation_steps: 8  # 32 problems a step
save_steps: 2
keep_weights: false
