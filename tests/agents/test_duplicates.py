import numpy as np

from trimarf_assets.agents.duplicates import color_signature, near_duplicates

RED, BLUE = (color_signature(np.full((50, 3), rgb)) for rgb in ((200, 20, 20), (20, 20, 200)))


def turned(degrees):
    return np.array([[np.cos(angle), np.sin(angle)] for angle in np.radians(degrees)], np.float16)


def test_the_earliest_is_the_original_and_a_colour_variant_is_its_own():
    originals, _ = near_duplicates(turned([0, 90, 1, 0, 1]), np.array([RED, RED, RED, BLUE, BLUE]), 0.99)
    assert originals.tolist() == [0, 1, 0, 3, 3]


def test_small_steps_do_not_chain_unlike_objects():
    originals, _ = near_duplicates(turned([0, 6, 12, 18]), np.array([RED] * 4), 0.99)
    assert originals.tolist() == [0, 0, 2, 2]
