# What the study's interval runs share. Facts are stated in the order of their chain, so the model need not find it.
extends: dfa.yaml

# The table comes first: one composition, asked as an open question. Chains and two routes follow.
warm_start:
  seed: 0
  max_steps: 420
  steps_per_level: 90
  learning_rate: 1e-3
  per_device_train_batch_size: 16
  tasks:
    - {task: interval, facts: ordered, prompt: terse, reply: lines, difficulty: 10, hops: 2, question: which}
    - task: interval
      facts: ordered
      prompt: terse
      reply: lines
      levels:
        - {difficulty: 10, hops: 2, question: which}
        - {difficulty: 17, hops: 3, question: which}
        - {sampler: deep, hops: 2}
    - task: interval
      facts: ordered
      prompt: terse
      reply: lines
      weight: 2
      levels:
        - {difficulty: 10, hops: 2}
        - {sampler: deep, hops: 2}
        - {sampler: deep, hops: 3}

# The warm start proves some problems of 3 hops, and none of 4. So RL has something to strengthen at 3.
tasks:
  - {task: interval, sampler: deep, facts: ordered, prompt: terse, reply: lines, hops: 2}
  - {task: interval, sampler: deep, facts: ordered, prompt: terse, reply: lines, hops: 3, weight: 3}
max_completion_length: 56
