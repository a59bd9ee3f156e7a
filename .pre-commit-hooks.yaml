- id: ptlint
  name: ptlint
  description: Finds the edits that break Claude's preserved thinking
  entry: ptlint check --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true # one process, so that the project is analysed once

- id: ptlint-fix
  name: ptlint --fix
  description: Finds the edits that break Claude's preserved thinking, and applies the safe fixes
  entry: ptlint check --fix --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
