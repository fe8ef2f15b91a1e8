# Rooms and other scenes: views from inside, questions about objects and their arrangement, and no gate.
views:
  set: scene
naming:
  turn: {prompt: "@../prompts/scene_name.txt", opening: "It is a", max_tokens: 8}
  views: 4
  vocabulary: "@../words/places.txt"
  materials: false
dialogue:
  turns:
    - {prompt: "@../prompts/scene_describe.txt", opening: "{a_name} with", max_tokens: 48}
  views: 4
  samples: 4
# Each view faces another wall, so few descriptions can mention the same thing.
scoring: {min_support: 0.15, main_color: false}
gate:
  enabled: false
