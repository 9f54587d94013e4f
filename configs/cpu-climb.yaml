# A 135M model that was shown proofs of 4 steps learns proofs of 32. `tracegym demo` trains this.
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: runs/cpu-climb
seed: 0

warm_start:
  tasks: [{task: dfa, states: 4, numbered: true, prompt: terse, reply: lines, levels: {from: 1, to: 4}}]
  max_steps: 45
  learning_rate: 1e-3
  per_device_train_batch_size: 8
tasks:
  - {task: dfa, states: 4, numbered: true, prompt: terse, reply: lines, levels: {from: 1, to: 32}}
curriculum: {kind: adaptive, window: 2}  # So it can rise at every step.
rewards: {trace_validity: 1}
credit: step

max_steps: 48
per_device_train_batch_size: 64  # 4 problems, 16 replies each
num_generations: 16  # Replies share all but their last step, so more of them cost little, and find rarer errors.
max_completion_length: 192
learning_rate: 2e-4
adam_beta2: 0.99
lr_scheduler_type: polynomial
lr_scheduler_kwargs: {power: 0.5}  # The longest lengths come late, so the rate falls late.
warmup_steps: 5
loss_type: dr_grpo
scale_rewards: none
gradient_checkpointing: false

logging_steps: 1
save_steps: 10
save_total_limit: 1
keep_weights: true
