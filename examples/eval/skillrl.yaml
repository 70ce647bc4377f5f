skills: [SKILL.md]
reward: {metrics: {score: 1.0}, short: 1d, long: 1d}  # equal, so a round is final at once
agent: {kind: none}
experiment:
  kind: command
  # After the cases comes the agent under test. Put yours in place of the stand-in.
  command: [python3, evaluate.py, cases.json, python3, stand_in_agent.py]
