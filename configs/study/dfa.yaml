# What the study's automaton runs share. Each arm of configs/sweeps/study.yaml adds its reward and its learning rate.
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dtype: float32  # The same on any processor

# Short problems of four kinds, so that there is something to carry over to, and something to forget.
# Each seed has a warm start of its own, which its arms share.
warm_start:
  max_steps: 160
  learning_rate: 1e-3
  per_device_train_batch_size: 8
  tasks:
    - {task: dfa, states: 4, numbered: true, prompt: terse, reply: lines, levels: {from: 1, to: 4}, weight: 2}
    - {task: dfa, states: 4, numbered: true, prompt: story, reply: lines, levels: {from: 1, to: 4}, weight: 2}
    - {task: transducer, states: 4, numbered: true, prompt: terse, reply: lines, levels: {from: 1, to: 4}}
    - {task: semiautomaton, machine: counter, numbered: true, prompt: terse, reply: lines, levels: {from: 1, to: 4}}
tasks:
  - {task: dfa, states: 4, numbered: true, prompt: terse, reply: lines, levels: {from: 1, to: 64}}
curriculum: {kind: adaptive, window: 2}

max_steps: 48
per_device_train_batch_size: 16
gradient_accumulation_steps: 4  # 4 problems a step, 16 replies each
num_generations: 16
max_completion_length: 400
adam_beta2: 0.99
lr_scheduler_type: polynomial
lr_scheduler_kwargs: {power: 0.5}  # The longest lengths come late, so the rate falls late.
warmup_steps: 5
loss_type: dr_grpo
scale_rewards: none
gradient_checkpointing: false

logging_steps: 1
save_steps: 8
save_total_limit: 1
keep_weights: true
