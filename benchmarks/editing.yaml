# For `python -m benchmarks.editing`. The objects and their labels are those of held_out.csv.
# Both lists are model-written, from the labels alone. Nothing was tuned on these edits: keep it so, or replace them.
edits:
  "0b690bc0": make the seat blue
  "1c763da5": make the legs gold
  "d2e4317f": paint the back yellow
  "228a2bad": make the top marble
  "03c3fd9f": make the legs red
  "44a1bbaf": make it green velvet
  "4e7dcee9": make the seat cushion orange
  "2f9ca288": make the seat red leather
  "61cda537": make the pillows pink
  "9b48cebc": paint the headboard dark blue
  "4fb4efc4": make the shade green
  "a9770cdd": make the pot copper
  "999d624e": make the flowers blue
  "9c65658b": make the wheels yellow
  "7dc51af9": make the frame orange
  "87700bf8": make the cap gold
  "3aa19a35": make the handle red
  "57e3f4e5": make his trousers green
  "01c6af00": make the handles purple
  "16335f75": make it bronze
# Each prompt, with the labels that fit it.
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
