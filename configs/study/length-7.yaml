# The longest trained length alone, for the study's instruments, which cost too much to use on every column.
extends: columns.yaml
benchmarks:
  - {task: dfa, name: dfa 7, states: 4, length: 7, prompt: terse, reply: lines, max_tokens: 36}
