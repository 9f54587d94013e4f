# What the run of climb.yaml is asked, and the run that it began from.
extends: columns.yaml

runs: [climb=runs/climb/weights-32]
only: [climb, start-dfa-step-seed1]
out: runs/climb-results
batch_size: 25
benchmarks:
  - {<<: &numbered {task: dfa, states: 4, numbered: true, prompt: terse, reply: lines}, name: dfa 4, length: 4, max_tokens: 28}
  - {<<: *numbered, name: dfa 64, length: 64, max_tokens: 384}
  - {<<: *numbered, name: dfa 128, length: 128, max_tokens: 798}
  - {<<: *numbered, name: dfa 256, length: 256, max_tokens: 1700}
