# Baseline: ask each of eight views for the object's type, and sum each answer's probability over the views.
views:
  set: oblique8
naming:
  enabled: false
dialogue:
  turns:
    - {prompt: "@../prompts/type.txt", opening: "It is a", max_tokens: 10}
  views: null
  samples: 5
  temperature: 0.7
scoring: {alpha: 0, verify: false}
selection: {strategy: max_confidence}
fusion: {method: score_aggregation}
