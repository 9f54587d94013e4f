# A small sweep that a CPU finishes in minutes: the accuracy reward against a random control.
train: {extends: configs/cpu.yaml, max_steps: 100}
grid:
  rewards: [accuracy, random_formatted]
eval:
  engine: transformers
  max_tokens: 8
  limit: 100
  benchmarks:
    - {task: interval, name: interval, difficulty: 10, relations: [before], prompt: short, reply: answer}
    - {task: dfa, name: dfa, states: 3, length: 6, question: accept, prompt: short, reply: answer}
parallel: 2
