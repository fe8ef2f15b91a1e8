"""The traits that are matters of opinion: a strong VLM is asked about them, and a person may correct them."""

CORRECTABLE = {
    "quality": "How fit it is for a training set, from 0 (junk: broken, a fragment, a test shape) to 1.",
    "is_scene": "It is a place, such as a room, a street or a landscape, and not a thing.",
    "is_multi_object": "It is several separate things side by side, and not a scene.",
    "is_primitive": "It is only a plain box, ball, cylinder, cone, ring or plane, which depicts nothing.",
    "is_nsfw": "It shows nudity, sexual content or gore.",
    "has_base": "It is a scan that includes a patch of the ground or table that it stood on.",
}
"""What each such column of `traits` means. `quality` is a number, and the others are true or false."""
