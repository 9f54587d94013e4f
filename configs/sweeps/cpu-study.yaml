# A short comparison of rewards with JSON replies. Its runs are too short to learn from, so prefer study.yaml.
# docs/study.md says how to fill data/.
#   tracegym sweep configs/sweeps/cpu-study.yaml --local
train:
  model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
  warm_start:
    target: proofs
    seed: 0
    max_steps: 480
    per_device_train_batch_size: 8
    tasks:
      - {task: interval, prompt: short, weight: 3, levels: [{difficulty: 10, hops: 2}, {difficulty: 17, hops: 3}]}
      - {task: dfa, prompt: short, states: 4, levels: [2, 3]}
  max_steps: 30  # The learning rate is constant, so raising this goes on as if the runs had never stopped.
  per_device_train_batch_size: 32  # 8 problems, 4 replies each
  num_generations: 4
  max_completion_length: 80
  learning_rate: 2e-4  # This is too noisy for so small a batch: under the random reward, replies lose their format.
  lr_scheduler_type: constant_with_warmup
  warmup_steps: 2
  scale_rewards: none
  gradient_checkpointing: false
  logging_steps: 1
  save_steps: 20
  save_total_limit: 1
grid:
  tasks:
    interval: [{task: interval, prompt: short, levels: [{difficulty: 10, hops: 2}, {difficulty: 17, hops: 3}]}]
    dfa: [{task: dfa, prompt: short, states: 4, levels: [3, 4]}]  # The warm start leaves nothing to learn up to 3.
  rewards: [accuracy, one_minus_accuracy, trace_validity, random]
  curriculum: [fixed, adaptive]
  seed: [0, 1, 2]
exclude:
  - {tasks: dfa, seed: [1, 2]}
  - {tasks: dfa, rewards: random}
  - {rewards: [one_minus_accuracy, random], seed: [1, 2]}
  - {curriculum: adaptive, seed: [1, 2]}
  - {curriculum: adaptive, tasks: dfa}
  - {curriculum: adaptive, rewards: [accuracy, one_minus_accuracy, random]}
eval:
  engine: transformers
  batch_size: 64
  benchmarks:
    - {task: interval, name: 2 hops, prompt: short, difficulty: 10, hops: 2, max_tokens: 40, limit: 128}
    - {task: interval, name: 3 hops, prompt: short, difficulty: 17, hops: 3, max_tokens: 64, limit: 128}
    - {task: interval, name: 4 hops, prompt: short, difficulty: 25, hops: 4, max_tokens: 88, limit: 32}
    - {task: interval, name: plain English, prompt: plain, difficulty: 10, hops: 2, max_tokens: 56, limit: 24}
    - {task: dfa, name: dfa 3 symbols, prompt: short, states: 4, length: 3, max_tokens: 64, limit: 24}
    - {task: dfa, name: dfa 4 symbols, prompt: short, states: 4, length: 4, max_tokens: 80, limit: 32}
    - {task: dfa, name: dfa 5 symbols, prompt: short, states: 4, length: 5, max_tokens: 96, limit: 24}
    - {benchmark: tram, name: TRAM, path: data/tram, groups: [duration, frequency], by_group: false, shots: 0,
       max_tokens: 8, limit: 64}
    - {benchmark: bbh, name: BBH shuffled objects, path: data/bbh, groups: [tracking_shuffled_objects_three_objects],
       by_group: false, style: direct, max_tokens: 8, limit: 24}
parallel: 2
