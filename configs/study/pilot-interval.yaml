# The sweep that chooses each interval arm's learning rate, as pilot-dfa.yaml does for automata.
train: {extends: interval.yaml, max_steps: 60, seed: 9, keep_weights: false}
arms:
  accuracy: {rewards: accuracy}
  reply: {rewards: trace_validity}
  step: {rewards: trace_validity, credit: step}
grid:
  learning_rate: {low: 5e-5, middle: 1.5e-4}  # On automata, 4.5e-4 was the worst rate for each of these arms.
eval:
  engine: transformers
  batch_size: 64
  limit: 256
  max_tokens: 56
  benchmarks:
    - {task: interval, name: deep 3, hops: 3, sampler: deep, facts: ordered, prompt: terse, reply: lines, split: validation}
