engine: transformers
dtype: float32
benchmarks:
- name: proof
  limit: 4
  scoring: reference
  task: dfa
  states: 4
  length: 3
