# Rooms and other scenes: views from inside, names of places, and no gate.
views:
  set: scene
naming:
  vocabulary: "@../words/places.txt"
structured:
  subject: one 3D scene, such as a room, from inside. Name the kind of place, and say what is in it and where
gate:
  enabled: false
