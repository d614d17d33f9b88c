agent: maze
name: navigation
explore: go run . -explore
command: go run .
timeout: 2m
generations: 8
genome:
  door_wait: {type: int, min: 0, max: 30, default: 0, doc: ticks to stand still after a door}
  stuck_threshold: {type: int, min: 1, max: 20, default: 2, doc: failed steps before it backtracks}
  backtrack: {type: int, min: 1, max: 15, default: 6}
  greed: {type: real, min: 0, max: 4, default: 1, doc: the pull towards the goal}
  novelty: {type: real, min: 0.02, max: 5, log: true, default: 0.3, doc: the push away from where it has been}
  wander: {type: real, min: 0, max: 0.8, default: 0.2, doc: the chance of a random step}
  axis: {type: choice, choices: [x, y], default: x}
  hints: {type: choice, choices: [ignore, follow], default: ignore}
