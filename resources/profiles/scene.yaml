# Rooms and other scenes: views from inside, questions about objects and their arrangement, and no gate.
views:
  set: scene
naming:
  turn: {prompt: "@../prompts/scene_name.txt", opening: "It is a", max_tokens: 8}
  views: 4
  vocabulary: ""
dialogue:
  turns:
    - {prompt: "@../prompts/scene_describe.txt", max_tokens: 64}
  views: 3
gate:
  enabled: false
