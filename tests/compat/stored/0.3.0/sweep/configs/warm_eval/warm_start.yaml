engine: transformers
dtype: float32
limit: 4
max_tokens: 3
checkpoints: true
benchmarks:
- task: interval
  name: interval
  difficulty: 10
  relations:
  - before
  prompt: short
  reply: answer
- task: dfa
  name: dfa
  length: 3
  prompt: short
  reply: answer
- task: dfa
  name: proof
  states: 4
  length: 3
  scoring: reference
primary:
- dfa
model: model
out: /tmp/example/sweep/results/model
runs:
- /tmp/example/sweep/warm_starts/warm_start
only:
- warm_start
