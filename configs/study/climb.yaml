# One run of the study goes on, from 64 symbols to as many as it can learn. climb-columns.yaml scores it.
extends: dfa.yaml

warm_start: null
start_from: runs/sweeps/study/runs/dfa-step-seed1
output_dir: runs/climb
seed: 1
tasks:
  - {task: dfa, states: 4, numbered: true, prompt: terse, reply: lines, levels: {from: 64, to: 256}}
rewards: trace_validity
credit: step
steps_only: true  # At its first numbers of three digits the model can ramble, which is slow and fills the memory.

max_steps: 56
learning_rate: 3e-4  # Half that of dfa-step, since a step has half its problems. It was not tuned.
gradient_accumulation_steps: 2
max_completion_length: 1720
save_steps: 4
