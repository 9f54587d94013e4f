# What the study's interval runs share. Facts are stated in the order of their chain, so the model need not find it.
extends: dfa.yaml

# The table comes first: one composition, asked as an open question. Two routes follow, of up to 3 hops.
warm_start:
  seed: 0
  max_steps: 1100
  steps_per_level: 120
  learning_rate: 8e-4
  per_device_train_batch_size: 8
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
  - task: interval
    sampler: deep
    facts: ordered
    proof: walk
    prompt: terse
    reply: lines
    levels: [{hops: 3}, {hops: 4}]

max_steps: 64
num_generations: 8  # 8 problems a step
max_completion_length: 150
save_steps: 16
