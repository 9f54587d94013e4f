# The sweep that chose each automaton arm's learning rate: half the steps, a seed of its own, and the validation split.
train: {extends: dfa.yaml, max_steps: 60, seed: 9, keep_weights: false}
arms:
  accuracy: {rewards: accuracy}
  reply: {rewards: trace_validity}
  step: {rewards: trace_validity, credit: step}
  sft: {method: sft}
grid:
  learning_rate: {low: 5e-5, middle: 1.5e-4, high: 4.5e-4}
eval:
  engine: transformers
  batch_size: 64
  limit: 64
  max_tokens: 36
  benchmarks:
    - {task: dfa, name: dfa 3, length: 3, states: 4, prompt: terse, reply: lines, split: validation}
    - {task: dfa, name: dfa 5, length: 5, states: 4, prompt: terse, reply: lines, split: validation}
    - {task: dfa, name: dfa 6, length: 6, states: 4, prompt: terse, reply: lines, split: validation}
    - {task: dfa, name: dfa 7, length: 7, states: 4, prompt: terse, reply: lines, split: validation}
