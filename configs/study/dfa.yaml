# What the study's automaton runs share. Each arm of configs/sweeps/study.yaml adds its reward and its learning rate.
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct

# Short problems of five families, so that there is something to carry over to, and something to forget.
warm_start:
  seed: 0
  max_steps: 180
  learning_rate: 1e-3
  per_device_train_batch_size: 8
  tasks:
    - {task: dfa, states: 4, prompt: terse, reply: lines, levels: [1, 2, 3, 4], weight: 4}
    - {task: transducer, states: 4, prompt: terse, reply: lines, levels: [1, 2, 3, 4], weight: 2}
    - {task: pushdown, depth: 2, kinds: 2, prompt: terse, reply: lines, levels: [2, 3, 4]}
    - {task: semiautomaton, machine: counter, prompt: terse, reply: lines, levels: [1, 2, 3, 4]}
    - {task: interval, difficulty: 10, hops: 2, prompt: terse, reply: lines}
tasks:
  - {task: dfa, states: 4, prompt: terse, reply: lines, levels: [3, 5, 6, 7]}

max_steps: 120
per_device_train_batch_size: 32  # 4 problems, 8 replies each
num_generations: 8
max_completion_length: 36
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
