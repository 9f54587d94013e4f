# The first half of the interval runs of docs/study.md, which share one warm start. It is meant for a GPU.
# study/pilot-interval.yaml chose the learning rate, and study/interval-further.yaml is the second half.
train:
  extends: ../study/interval.yaml
  learning_rate: 2e-4
  lr_scheduler_type: constant_with_warmup
  save_steps: 4
arms:
  interval-step: {rewards: trace_validity, credit: step, steps_per_generation: 6}  # It samples once for two steps.
grid:
  seed: [0, 1, 2]

primary: [interval 4]
eval: {extends: ../study/interval-columns.yaml}
