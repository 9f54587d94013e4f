# The automaton runs without numbers on their symbols, so that the model must keep its place by itself.
extends: dfa.yaml

warm_start:
  max_steps: 80
  learning_rate: 1e-3
  per_device_train_batch_size: 8
  tasks: [{task: dfa, states: 4, prompt: terse, reply: lines, levels: {from: 1, to: 4}}]
tasks:
  - {task: dfa, states: 4, prompt: terse, reply: lines, levels: {from: 1, to: 64}}
