# A 135M model learns to run an automaton for longer than any proof showed it.
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: runs/cpu-steps
seed: 0

# The warm start shows proofs of 1 to 4 steps. GRPO then works just past that edge, where some replies succeed.
warm_start:
  tasks: [{task: dfa, states: 4, prompt: terse, reply: lines, levels: [1, 2, 3, 4]}]
  max_steps: 80
  learning_rate: 1e-3
  per_device_train_batch_size: 8
tasks:
  - {task: dfa, states: 4, prompt: terse, reply: lines, levels: [3, 5, 6, 7]}  # Without a short level it forgets them.
rewards: {trace_validity: 1}
credit: step

max_steps: 150
per_device_train_batch_size: 32  # 4 problems, 8 replies each
num_generations: 8
max_completion_length: 36
learning_rate: 1.5e-4
adam_beta2: 0.99
lr_scheduler_type: linear
warmup_steps: 5
loss_type: dr_grpo
scale_rewards: none
gradient_checkpointing: false

logging_steps: 1
save_steps: 20
save_total_limit: 1
keep_weights: true
