# Where a part of that name usually lies. The ranges are model-written guesses, which the encoder can outvote.
#   height, top, bottom: of its middle, its highest and its lowest point, from 0 at the floor to 1 at the object's top
#   front, right: of its middle, from 0 at the back or the left to 1
#   aside: how far its middle is from the object's upright axis, with 0.5 at a side, whichever way the object faces
#   tall: from its lowest point to its highest, as a share of the object's height
#   share: of all that is seen
#   level: 1 if it faces up, 0 if it is upright
# A name of several words has the ranges of each, so "left door" and "upper shelf" need no entry.
top, tabletop, worktop, countertop, desktop, surface: {tall: [0, 0.3], top: [0.85, 1], height: [0.7, 1], share: [0.1, 0.85]}
upper: {height: [0.6, 1]}
bottom, lower: {height: [0, 0.35]}
front: {front: [0.62, 1]}
rear: {front: [0, 0.38]}
left: {right: [0, 0.4]}
right: {right: [0.6, 1]}
seat, saddle: {tall: [0, 0.25], height: [0.3, 0.95], bottom: [0.18, 1], level: [0.42, 1], share: [0.06, 0.55]}
back, backrest, headrest: {aside: [0.25, 1], top: [0.9, 1], bottom: [0.3, 1], level: [0, 0.45], share: [0.15, 0.6]}
headboard: {top: [0.9, 1], level: [0, 0.35], share: [0.08, 0.45]}
armrest: {height: [0.45, 0.8], bottom: [0.15, 1], top: [0.5, 0.9], share: [0.03, 0.3]}
cushion, upholstery, padding: {height: [0.4, 0.9], bottom: [0.15, 1], share: [0.15, 0.75]}
pillow: {height: [0.5, 0.9], bottom: [0.3, 1], share: [0.02, 0.2]}
blanket, duvet, bedding, bedspread, quilt, mattress, tablecloth: {height: [0.3, 0.95], level: [0.4, 1], share: [0.25, 0.8]}
leg: {aside: [0, 0.15], bottom: [0, 0.06], height: [0, 0.6], level: [0, 0.3], share: [0.01, 0.5]}
foot, feet, shoe, boot, sole, caster, rocker: {bottom: [0, 0.04], top: [0, 0.3], share: [0.005, 0.25]}
base, stand, pedestal, plinth, saucer: {bottom: [0, 0.04], height: [0, 0.28], share: [0.06, 0.55]}
wheel, tire, tyre: {bottom: [0, 0.06], height: [0, 0.38], share: [0.05, 0.45]}
frame: {top: [0.4, 1], bottom: [0, 0.1], share: [0.12, 0.65]}
body, case, casing, housing, hull, wall: {top: [0.6, 1], bottom: [0, 0.25], share: [0.45, 0.93]}
lid, cap, cork, stopper: {tall: [0, 0.6], top: [0.92, 1], height: [0.65, 1], share: [0.04, 0.6]}
roof, canopy: {top: [0.82, 1], height: [0.6, 1], level: [0.45, 1], share: [0.06, 0.6]}
shade, lampshade: {top: [0.85, 1], height: [0.55, 1], bottom: [0.25, 1], share: [0.2, 0.9]}
pot, planter, flowerpot, vase: {bottom: [0, 0.04], height: [0, 0.5], share: [0.12, 0.9]}
leaf, leaves, foliage, crown: {top: [0.85, 1], height: [0.5, 1], share: [0.35, 0.95]}
flower, petal, blossom: {top: [0.9, 1], height: [0.6, 1], share: [0.08, 0.7]}
trunk, stem, stalk, pole, post: {bottom: [0, 0.3], height: [0.1, 0.6], level: [0, 0.4], share: [0.03, 0.4]}
soil, dirt: {height: [0.15, 0.55], level: [0.6, 1], share: [0.01, 0.15]}
door, drawer, screen, display, dial: {level: [0, 0.35], front: [0.5, 1], share: [0.06, 0.55]}
window, windshield, windscreen: {height: [0.35, 0.9], bottom: [0.15, 1], share: [0.03, 0.3]}
shelf, shelves: {level: [0.5, 1], share: [0.1, 0.6]}
handle, grip, strap, handlebar, arm: {share: [0.01, 0.55]}
knob, button, switch, eye, nose, spout, tap, faucet, mirror, headlight, chimney: {share: [0.003, 0.12]}
head: {share: [0.04, 0.6]}
blade: {share: [0.25, 0.8]}
hair, hat, helmet: {top: [0.95, 1], bottom: [0.6, 1], share: [0.02, 0.25]}
shirt, t-shirt, jacket, vest, sweater, coat, blouse: {height: [0.55, 0.8], bottom: [0.3, 0.65], share: [0.15, 0.55]}
pants, trousers, jeans, shorts, skirt: {height: [0.2, 0.48], top: [0.42, 0.65], share: [0.12, 0.45]}
