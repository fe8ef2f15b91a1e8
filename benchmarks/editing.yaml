# For `python -m benchmarks.editing`. The objects and their labels are those of held_out.csv. All is model-written.
# The edits' objects are random.Random(20).sample of the 163 sorted ids on which no edit had been tried, and each
# instruction was written from the object's plain views. Nothing was tuned on these edits: keep it so, or replace them.
edits:
  "3a99bab0": make the frame gold
  "6e9218ca": make the legs black
  "ff8e5e60": make the heels red
  "277abd5f": paint it yellow
  "8ba5bca9": make the countertop marble
  "e4ef242b": make the doors red
  "44abea91": make the knobs red
  "09254c57": make the box blue
  "a74dbccd": make the dome green
  "a716b929": make the frame oak
  "1a62c2eb": make the body light blue
  "2da3f1fb": make the shower head gold
  "3227f032": make the screen blue
  "875dcd95": make the legs copper
  "b734076e": make the strap gold
  "e88ad62e": make the handrail wooden
  "b21a6bc9": make the grip red
  "5188c7e6": paint it white
  "4efcc8c8": make the handles black
  "fd2d0dd0": make the cap purple
refit: ["0b690bc0", "61cda537", "3aa19a35"]
# Each prompt, with the labels that fit it. They were written from the labels alone.
prompts:
  something red to sit on: chair|stool|couch|sofa|bench
  somewhere to sleep: bed|couch|sofa|tatami
  something to keep food cold: fridge|refrigerator
  something to put out flames: extinguisher
  something that tells the time: clock|watch
  something to write with: ^pen$|pencil|marker
  something to keep the rain off: umbrella
  something to wear on your feet: shoes?$|bootie|slippers
  something to play music on: piano$|guitar|keyboard|headphones|earbuds
  something to light up a dark room: lamp|light$|lantern
  somewhere to throw rubbish: trash|sharps
  something to cut paper with: scissors
  something that flies: biplane|helicopter|drone
  something to ride to work: bike|scooter|^car$|truck
  something to heat up leftovers: microwave|oven|stove|cooktop
  somewhere to wash your hands: sink|basin|vanity
  something to take pictures with: camera|iphone
  something to keep a room warm: radiator|air conditioner
  something to cool you down in summer: fan$|air conditioner
  somewhere to hang your clothes: wardrobe|locker|hall entrance
  something to eat: bread|cake|hot dog|butter
  something to drink from: cup$|glass$|bottle|tumbler
  something green that grows: plant|cactus|flower|orchids
  something that purrs: ^cat$
  something for a child to cuddle: teddy
  something to carry your things on a trip: suitcase|backpack|purse
  something to protect your eyes from the sun: sunglasses|umbrella
  something to measure length: ruler
  something to tidy your hair: comb
  something to dry yourself with: towel
  something to listen to songs in private: headphones|earbuds
  something to hit a ball with: bat$|racket
  somewhere to eat dinner: ^table( with.*)?$|oak table
  something to get to the upper floor: staircase
  something to check for a fever: thermometer
  something to browse the internet on: laptop|computer$|terminal|iphone
  somewhere for letters to arrive: mailbox
  something to make a hot morning drink: coffee (brewer|maker)
  something to move soil around the garden: wheelbarrow
  something to read: book stack
  something to flip pancakes: spatula
  something with eight legs: spider
  something that lays eggs: chicken|turtle
  something that makes you smell nice: perfume|flacon|cosmetics
  somewhere for an infant to nap: baby bed
  something to lift heavy loads in a warehouse: fork lift
  something you open to enter a house: ^door
  somewhere to store novels: bookcase|shel(f|ves)
  something a teacher draws on in class: whiteboard
  something to play video games with: game (console|controller)|laptop|desktop computer
