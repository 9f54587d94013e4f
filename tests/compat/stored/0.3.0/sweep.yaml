train:
  model_name_or_path: model
  dtype: float32
  tasks:
    - {task: interval, difficulty: 10, relations: [before], prompt: short, reply: answer}
    - {task: dfa, states: 2, length: 2, reply: answer}
  max_steps: 2
  per_device_train_batch_size: 16
  num_generations: 4
  max_completion_length: 3
  learning_rate: 0.01
  lr_scheduler_type: constant
  gradient_checkpointing: false
  logging_steps: 1
  disable_tqdm: true
  lora_r: 2
  eval_steps: 2
  eval_problems: 2
  warm_start: {target: format, max_steps: 12, learning_rate: 0.05, per_device_train_batch_size: 4}
  save_steps: 1
  save_total_limit: 1
  keep_weights: true
arms:
  random: {rewards: random}
primary: [dfa]
eval:
  engine: transformers
  dtype: float32
  limit: 4
  max_tokens: 3
  checkpoints: true
  benchmarks:
    - {task: interval, name: interval, difficulty: 10, relations: [before], prompt: short, reply: answer}
    - {task: dfa, name: dfa, length: 3, prompt: short, reply: answer}
    - {task: dfa, name: proof, states: 4, length: 3, scoring: reference}
