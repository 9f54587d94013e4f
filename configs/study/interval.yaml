# What the study's interval runs share. Facts are stated in the order of their chain, so the model need not find it.
extends: dfa.yaml
dtype: bfloat16

# The table comes first: one composition, asked as an open question. Two routes follow, of up to 3 hops.
warm_start:
  seed: 0
  max_steps: 800
  steps_per_level: 100
  learning_rate: 1e-3
  per_device_train_batch_size: 24
  tasks:
    - {task: interval, facts: ordered, proof: walk, prompt: terse, reply: lines, difficulty: 10, hops: 2, question: which}
    - task: interval
      facts: ordered
      proof: walk
      prompt: terse
      reply: lines
      weight: 7
      levels:
        - {difficulty: 10, hops: 2, question: which}
        - {sampler: deep, hops: 2}
        - {sampler: deep, hops: 3}
tasks:
  - {task: interval, sampler: deep, facts: ordered, proof: walk, prompt: terse, reply: lines, hops: 4}
curriculum: fixed  # The warm start has mastered 3 hops.

max_steps: 16
per_device_train_batch_size: 128
gradient_accumulation_steps: 3  # 48 problems a step, 8 replies each
num_generations: 8
max_completion_length: 128
warmup_steps: 3
save_steps: 16
