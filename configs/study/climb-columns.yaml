# What the run of climb.yaml is asked. The items of dfa 4 and dfa 64 are the first of those in columns.yaml.
extends: columns.yaml

runs: [runs/climb]
only: [climb]
out: runs/climb-results
batch_size: 25
benchmarks:
  - {<<: &numbered {task: dfa, states: 4, numbered: true, prompt: terse, reply: lines}, name: dfa 4, length: 4, max_tokens: 28}
  - {<<: *numbered, name: dfa 64, length: 64, max_tokens: 384}
  - {<<: *numbered, name: dfa 128, length: 128, max_tokens: 798}
  - {<<: *numbered, name: dfa 256, length: 256, max_tokens: 1700}
