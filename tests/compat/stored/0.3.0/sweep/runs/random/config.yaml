model_name_or_path: model
dtype: float32
max_steps: 2
per_device_train_batch_size: 16
num_generations: 4
max_completion_length: 3
learning_rate: 0.01
lr_scheduler_type: constant
gradient_checkpointing: false
logging_steps: 1.0
disable_tqdm: true
lora_r: 2
eval_steps: 2.0
save_steps: 1.0
save_total_limit: 1
tasks:
- task: interval
  prompt: short
  reply: answer
  difficulty: 10.0
  relations:
  - before
- task: dfa
  reply: answer
  length: 2
  states: 2
rewards:
  random: 1.0
warm_start:
  target: format
  max_steps: 12
  learning_rate: 0.05
  per_device_train_batch_size: 4
  output_dir: /tmp/example/sweep/warm_starts/warm_start
eval_problems: 2
keep_weights: true
curriculum: fixed
wording: 2
output_dir: /tmp/example/sweep/runs/random
