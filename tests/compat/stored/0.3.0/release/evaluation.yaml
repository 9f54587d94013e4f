engine: transformers
dtype: float32
temperature: 0.0
benchmarks:
- name: interval
  limit: 4
  task: interval
  difficulty: 10
  relations:
  - before
  prompt: short
  reply: answer
  max_tokens: 3
- name: dfa
  limit: 4
  task: dfa
  length: 3
  prompt: short
  reply: answer
  max_tokens: 3
